"""The bakers. `base` says what a baker is, and `registry` finds one by its name."""
