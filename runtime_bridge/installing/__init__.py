"""Puts the service under systemd, and takes it out again."""
