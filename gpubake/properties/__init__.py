"""The engine's properties. `schema` says which each type has and where they lie, and `values` turns texts into them."""
