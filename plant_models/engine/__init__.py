"""The simulator's parts, which `run.py` fits together.

They are plain Python. The `.pxd` beside a module gives Cython the types with which it compiles
to C. A method that returns nothing is declared there as `int ... except -1`, the cheapest way to
pass on an exception. Imports are relative, so that the source can also be loaded uncompiled.
"""
