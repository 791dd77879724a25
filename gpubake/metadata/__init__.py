"""What `///@` tags declare: in a game's scripts, and in the native sources of its engine."""
