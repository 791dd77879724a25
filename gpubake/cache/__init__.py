"""The cache that a team shares: results of bakes, each stored under a digest of all that decided it.

    options.py    where it is, and how a bake may use it
    stores.py     a *store* keeps bytes by key, in a folder or behind a URL
    entries.py    an *entry* is one result: a JSON header and some outputs, with a digest
    shared.py     puts those together, and turns every failure into a miss

Nothing here knows what is cached. `pipeline/baking/cached_jobs.py`, `pipeline/handover/cached_run.py` and
`meshmaps/cached_maps.py` make the keys and the entries.
"""
