"""Readable Python twins of the C core. They are its specification, and hold the reasons.

Each does its C file's arithmetic in the same order, so tests hold their decisions equal.
`tmpc.twin.controller.Controller(design)` is a governor that can be stepped through or subclassed.
"""
