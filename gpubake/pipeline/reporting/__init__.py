"""What a bake has done, and the report that says so."""
