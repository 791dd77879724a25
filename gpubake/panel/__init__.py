"""`gpubake mesh-maps panel`: a local server and its page, to tune, bake and look at the mesh maps of one project.

    server.py       listens, refuses strangers, and routes the page's requests to the modules below
    project.py      the project's models, sets and settings, and the rule that nothing outside it is touched
    views.py        what the page shows of a baked set or a quick bake; `resources.py` holds their bytes
    full_bake.py    the bake that is written, with its progress and Cancel

A *quick bake* has a low resolution and few rays, follows each change of the form, and is never written.
"""
