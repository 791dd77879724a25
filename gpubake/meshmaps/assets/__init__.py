"""Mesh maps as a project's assets: files under `Assets/`, each with a sidecar that gives it a GUID."""
