"""Puts the files of a page into one HTML document, which loads no other file.

The scripts stay ES modules. Each becomes a `data:` URL in the document's import map, under its path in `static/` with
`gpubake/` before it. three.js is imported by its own name, and only once a page shows a mesh.
"""

import json
from base64 import b64encode
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from string import Template

_STATIC_FOLDER = Path(__file__).with_name("static")
_SHARED_FOLDER = "shared"

# The files of three.js are as its npm release has them. A `data:` URL has no folder, so its one import is renamed.
_THREE_FILE_BY_NAME = {
    "three": "three.module.min.js",
    "three/core": "three.core.min.js",
    "three/addons/controls/OrbitControls.js": "OrbitControls.js",
}
_THREE_CORE_IMPORT = '"./three.core.min.js"'


def render_page(page_name: str, data: Mapping[str, object], *, shows_meshes: bool, has_server: bool) -> str:
    """The document of the page in `static/<page_name>`, with `data` in its JSON block of that name.

    Without `shows_meshes`, three.js is left out. Without `has_server`, the page may make no request at all.
    """
    data_block = json_block("data", json.dumps(data))
    # Only scripts with this nonce run. It is a hash of all users' text in the page, so no such text can hold it.
    nonce = sha256(data_block.encode()).hexdigest()
    policy = [
        "default-src 'none'",
        "base-uri 'none'",
        "form-action 'none'",
        "img-src data:",
        "style-src 'unsafe-inline'",
        f"script-src 'nonce-{nonce}'",
        *(["connect-src 'self'"] if has_server else []),
    ]
    import_map = json.dumps({"imports": _module_urls(page_name, shows_meshes)})
    scripts = (
        f'<script type="importmap" nonce="{nonce}">{import_map}</script>\n'
        # With `async`, the page starts before the rest of the document has arrived.
        f'<script type="module" async nonce="{nonce}">import "gpubake/{page_name}/main.js";</script>'
    )
    return Template(_read_static_file(f"{page_name}/page.html")).substitute(
        policy="; ".join(policy),
        style=_read_static_file(f"{_SHARED_FOLDER}/style.css") + _read_static_file(f"{page_name}/style.css"),
        data_block=data_block,
        scripts=scripts,
    )


def json_block(block_id: str, json_text: str) -> str:
    """An HTML element that holds JSON, and a line break, by which a script sees that the element is whole."""
    escaped = json_text.replace("<", "\\u003c")  # so that no file's name can end the element, or start a comment
    return f'<script type="application/json" id="{block_id}">{escaped}</script>\n'


def _read_static_file(path: str) -> str:
    return (_STATIC_FOLDER / path).read_text("utf-8")


def _module_urls(page_name: str, shows_meshes: bool) -> dict[str, str]:
    """The `data:` URL of each module that a page may import, by the name that it is imported by."""
    sources = {
        f"gpubake/{folder}/{path.name}": path.read_text("utf-8")
        for folder in (_SHARED_FOLDER, page_name)
        for path in sorted((_STATIC_FOLDER / folder).glob("*.js"))
    }
    if shows_meshes:
        for name, file_name in _THREE_FILE_BY_NAME.items():
            sources[name] = _read_static_file(f"three/{file_name}").replace(_THREE_CORE_IMPORT, '"three/core"')
        sources["three"] += f"\n/*\n{_read_static_file('three/LICENSE')}*/"  # a preview is a copy that gets passed on

    urls = {}
    for name, source in sources.items():
        named_source = f"{source}\n//# sourceURL={name}"  # the name that the browser's console shows
        urls[name] = f"data:text/javascript;charset=utf-8;base64,{b64encode(named_source.encode()).decode()}"
    return urls
