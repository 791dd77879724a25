"""`gpubake pack`: puts an output tree into the resource packs that one of the game's programs loads.

A *package* is the folder with all the pack files of one side. `package` leads through making one:

1. `contents` plans which pack files there are, and which outputs each holds.
2. `drafts`   has `writing` write each stale one under another name, as a *draft*, and reads it back.
3. `ledger`   puts the drafts in place, and takes out the pack files that the side no longer gets.

All that is skipped if the `receipt` of the last time shows that nothing has changed.

`reading` reads and checks any pack file, for `gpubake inspect`. The byte layouts are in `gpubake.formats`.
"""
