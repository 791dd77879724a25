"""The first phase of a bake: from the project and the request to a plan. Nothing here writes."""
