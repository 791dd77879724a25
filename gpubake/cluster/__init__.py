"""Bakes mesh maps on a Dask cluster. `client` runs in the user's process, and `tasks` on the cluster's workers."""
