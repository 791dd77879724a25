"""`gpubake preview`: one HTML page that shows a bake, and needs no other file."""
