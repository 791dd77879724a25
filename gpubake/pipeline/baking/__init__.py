"""Runs the stale jobs on workers, and puts their outputs into the output tree."""
