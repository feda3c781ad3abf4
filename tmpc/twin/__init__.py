"""Readable Python twins of the C core. They are its specification; tests hold the two equal."""
