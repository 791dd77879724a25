"""Sprite meshing: from alpha to a validated polygon that covers it. docs/architecture.md has the method.

Coordinates are pixel corners, y down. Every ring has the mask on its *inner* side, where `cross(edge, point)` is
positive, so outer rings have positive area and holes negative. Areas are doubled, which keeps them integers.
"""
