"""`gpubake init`: `discovery.py` finds a game's options in its tree, and `storing.py` adds them to its files."""
