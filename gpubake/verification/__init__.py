"""`gpubake verify`: checks an output tree against its sources."""
