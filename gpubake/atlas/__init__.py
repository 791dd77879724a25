"""`gpubake atlas`: packs a folder of images into texture pages, with a mesh for each frame. docs/atlas.md describes it.

    page        One texture of the atlas. (`meshmaps/atlas.py` is about something else: the UV layout of a model.)
    frame       A named image in the atlas: a still source, or one part of an animation or a sheet
    sheet       A source that is cut into frames, by a grid or by Aseprite's JSON
    picture     A frame's pixels without their clear border. Equal frames share one
    footprint   The pixels of a page that a picture owns, with its extrusion and its padding
    group       Pictures that should share a page, since an animation has them all

`make` leads through the stages, which `settings` steers:

1. `sources` sorts the folder's files into images, sheets and files that are passed over.
2. `loading` decodes each into frames, and `sequences` finds the animations among numbered files.
3. `pictures` trims the frames, keeps one of each, and gives it a mesh and a `footprints` record.
4. `paging` deals the `groups` out to pages, and `placing` finds each footprint's position.
5. `painting` draws the pages, and `descriptions` makes the files that tell a game where each frame is.
6. `output_folder` puts the files in place, and notes them, so that a run with nothing to do stops before stage 2.
"""
