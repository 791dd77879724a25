"""Has the engine's baker run the bakers that are handed over. docs/handover.md is the guide; start at `handover`."""
