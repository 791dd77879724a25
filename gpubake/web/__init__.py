"""The page code that the preview and the mesh-map panel share, and the Python that prepares its data.

`static/` has the pages' HTML, CSS and JavaScript modules, which need no build step. `page.py` puts those of one page
into a single document.

A *view* is a JSON object that tells the page what to show. Whatever is large, such as a picture or a mesh's vertices,
is a *resource*: some bytes that the view names by a *key*. The preview holds its resources in the page, and the panel's
server gives them when asked.
"""
