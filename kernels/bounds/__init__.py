"""Boxes round skinned vertices over the samples of a clip.

`shape` arranges vertices on the host, `pose` and `skin` are the kernel, and `batch` launches it. Floats are 32 bits
wide, and meet only in `+`, `-`, `*`, `/` and comparisons, which every device rounds alike.
"""
