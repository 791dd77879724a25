"""Plans a bake, runs its jobs and writes their outputs. Knows no format."""
