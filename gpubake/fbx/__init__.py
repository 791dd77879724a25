"""Reads FBX and OBJ files with the ufbx library, for the model bakers and for mesh maps.

parsers.py   `ParserPool`, which takes a file's bytes and returns records
worker.py    the separate program in which ufbx runs
records.py   a parsed file, with its large arrays still as bytes
arrays.py    those bytes as NumPy arrays
library.py   what to say if ufbx is not installed
"""
