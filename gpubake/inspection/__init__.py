"""`gpubake inspect`: reads any file that gpubake writes, strictly, and sums it up as plain data."""
