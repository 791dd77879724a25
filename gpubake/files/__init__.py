"""Safe work on files: telling whether one has changed, replacing it, setting it aside, and locking."""
