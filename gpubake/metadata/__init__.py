"""What `///@` tags declare: in a game's scripts, and in the native sources of its engine.

    scripts         `tags` finds the tags, `grammar` parses each into one of the `declarations`, and a `registry` for
                    each side checks them together and makes the records. `scripts` runs these steps
    native sources  `native_sources` finds the files, `exports` parses them into the `built_ins`, and `engine_sources`
                    caches those for the bakers

`enums` joins the two for the model bakers. The other modules hold the rules for one subject each.
"""
