"""Bytes to arrays and back, one module a format. Knows nothing of settings or files.

A reader raises `BakeError` with the cause; its caller adds the file's name.
"""
