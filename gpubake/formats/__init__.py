"""Bytes to arrays and back, one module for each format. Nothing here reads a setting or opens a file.

A reader raises `BakeError` with the cause alone, such as "is cut short"; its caller puts the file's name in front.

Byte layouts in these modules write `u16` for an unsigned integer of 16 bits, `i32` for a signed one of 32, `f32` for
a float, and so on. Fields follow one another without padding.
"""
