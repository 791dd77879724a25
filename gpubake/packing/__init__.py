"""`gpubake pack`: puts an output tree into the resource packs that one of the game's programs loads."""
