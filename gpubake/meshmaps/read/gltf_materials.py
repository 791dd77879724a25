"""The materials of a glTF file, and the UVs by which they look up their textures.

A material uses a texture through a *lookup*, which names a UV set and may transform it (KHR_texture_transform). Mesh
maps must line up with the material's textures, so they are laid out by one of those lookups. In glTF, v = 0 is the top
of a picture. The UVs that this module returns have v = 1 there, like those of all other formats.
"""

import math
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError, within
from gpubake.meshmaps.read.gltf_data import GltfData, GltfObject, decode_data_uri
from gpubake.meshmaps.read.materials import IDENTITY_UV_TRANSFORM, Material, Texture, decode_texture, transform_uvs
from gpubake.meshmaps.read.mesh import FloatArray
from gpubake.meshmaps.read.model_file import unique_names
from gpubake.meshmaps.read.source import MeshFile, ReadOptions

_WRAPS = {10497: "repeat", 33071: "clamp", 33648: "mirror"}
_MAX_LAYOUT_SPAN = 1.1  # UVs that span more of a texture than this repeat it, and are no layout
_MAX_PACKED_UV = 4095  # gltfpack keeps 12 bits of a UV, in a word of 16 that stands for 0 to 1


class TextureLookup(NamedTuple):
    """How a material gets from a vertex to a place in a texture."""

    uv_set: int = 0
    uv_transform: NDArray[np.float64] = IDENTITY_UV_TRANSFORM  # (3, 2): what the u and v axes become, then an offset


class UvLayout(NamedTuple):
    """The UVs that lay out a primitive's mesh maps."""

    uvs: FloatArray | None  # (vertices, 2); None if the primitive lacks the UV set
    fits_tangents: bool  # whether the primitive's own tangents follow these UVs


def _parse_lookup(texture_info: GltfObject) -> TextureLookup:
    transform = texture_info.get("extensions", {}).get("KHR_texture_transform", {})
    scale_u, scale_v = transform.get("scale", (1, 1))
    cosine = math.cos(transform.get("rotation", 0))
    sine = math.sin(transform.get("rotation", 0))
    rows = [(cosine * scale_u, -sine * scale_u), (sine * scale_v, cosine * scale_v), transform.get("offset", (0, 0))]
    return TextureLookup(transform.get("texCoord", texture_info.get("texCoord", 0)), np.array(rows, float))


def _base_color(material: GltfObject) -> tuple[list[float], GltfObject | None]:
    """A material's colour factor, and the texture info of its colour, in either of glTF's two shading models."""
    glossy = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness")
    if glossy is not None:
        return glossy.get("diffuseFactor", [1, 1, 1]), glossy.get("diffuseTexture")
    metallic = material.get("pbrMetallicRoughness", {})
    return metallic.get("baseColorFactor", [1, 1, 1]), metallic.get("baseColorTexture")


def _lookups(material: GltfObject) -> list[TextureLookup]:
    """The lookups of a material's textures, with those first that mesh maps are most likely to stand in for."""
    texture_infos = [
        material.get("normalTexture"),
        _base_color(material)[1],
        material.get("occlusionTexture"),
        material.get("pbrMetallicRoughness", {}).get("metallicRoughnessTexture"),
        material.get("emissiveTexture"),
    ]
    return [_parse_lookup(texture_info) for texture_info in texture_infos if texture_info]


def _look_up(attributes: dict[str, NDArray[Any]], lookup: TextureLookup) -> FloatArray | None:
    """The places of a primitive's vertices in a texture, (vertices, 2), or None if it lacks the UV set."""
    stored = attributes.get(f"TEXCOORD_{lookup.uv_set}")
    if stored is None:
        return None
    uvs = transform_uvs(stored, lookup.uv_transform)
    uvs[:, 1] = 1 - uvs[:, 1]
    return uvs


def color_uvs(material: GltfObject, attributes: dict[str, NDArray[Any]]) -> FloatArray | None:
    """The places of a primitive's vertices in its colour texture, (vertices, 2), or None if it has none."""
    _, texture_info = _base_color(material)
    return _look_up(attributes, _parse_lookup(texture_info)) if texture_info else None


def _is_packed(stored: NDArray[Any]) -> bool:
    """Whether (vertices, 2) UVs are as gltfpack shrinks them. Only a texture's transform says how large they were."""
    words = stored.astype(float) * 0xFFFF
    return bool(0 < words.max(initial=0) < _MAX_PACKED_UV + 0.5 and abs(words - words.round()).max() < 0.01)


def choose_layout(material: GltfObject, attributes: dict[str, NDArray[Any]], options: ReadOptions) -> UvLayout:
    """The UVs of the material's first lookup that does not tile its texture, or else those of a set as it is stored.

    A set that the options name rules out the lookups of all others. Raises `BakeError` if a low mesh's UVs have lost
    their size.
    """
    all_lookups = _lookups(material)
    tangent_set = all_lookups[0].uv_set if all_lookups else 0
    for lookup in all_lookups:
        uvs = _look_up(attributes, lookup)
        if uvs is None or options.uv_set not in (None, lookup.uv_set):
            continue
        if not options.is_udim:
            low = uvs.min(axis=0)
            high = uvs.max(axis=0)
            if (high - low).max() > _MAX_LAYOUT_SPAN:
                continue
            uvs -= np.floor((low + high) / 2)  # a texture repeats, so any square stands for the first

        (u_to_u, u_to_v), (v_to_u, v_to_v), _ = lookup.uv_transform
        keeps_directions = u_to_u > 0 and v_to_v > 0 and u_to_v == v_to_u == 0
        return UvLayout(uvs, fits_tangents=keeps_directions and lookup.uv_set == tangent_set)

    uv_set = options.uv_set or 0
    stored = attributes.get(f"TEXCOORD_{uv_set}")
    if options.is_low and stored is not None and _is_packed(stored):
        raise BakeError(
            f"its UV set {uv_set} was shrunk to 12 bits, and no texture tells its size; give gltfpack -kv -vtf"
        )
    return UvLayout(_look_up(attributes, TextureLookup(uv_set)), fits_tangents=uv_set == tangent_set)


class GltfMaterials:
    """Reads the materials of one file as they are asked for, and each picture once."""

    def __init__(self, source: MeshFile, gltf: GltfData) -> None:
        self._source = source
        self._gltf = gltf
        definitions = enumerate(gltf.document.get("materials", []))
        self._names = unique_names([str(one.get("name") or f"Material{number}") for number, one in definitions])
        self._pixels_by_image: dict[int, NDArray[np.uint8]] = {}

    def definition(self, number: int) -> GltfObject:
        """The object that defines a material. It is empty for a number that the document does not have."""
        definitions: list[GltfObject] = self._gltf.document.get("materials", [])
        return definitions[number] if 0 <= number < len(definitions) else {}

    def read(self, number: int) -> Material:
        """The material with this number. One without a name is named by the number."""
        definition = self.definition(number)
        (red, green, blue, *_), texture_info = _base_color(definition)
        has_texture = texture_info is not None and self._source.options.wants_textures
        texture = self._read_texture(texture_info["index"]) if texture_info and has_texture else None
        name = self._names[number] if definition else f"Material{number}"
        return Material(name, (float(red), float(green), float(blue)), texture, multiplies=True)

    def _read_texture(self, index: int) -> Texture:
        document = self._gltf.document
        texture = document["textures"][index]
        # An extension such as EXT_texture_webp has a picture of its own, and may be the only one to have any.
        image = next(
            place["source"] for place in (texture, *texture.get("extensions", {}).values()) if "source" in place
        )
        if image not in self._pixels_by_image:
            self._pixels_by_image[image] = self._read_image(image)

        sampler = document["samplers"][texture["sampler"]] if "sampler" in texture else {}
        wrap_u, wrap_v = (_WRAPS.get(sampler.get(key, 0), "repeat") for key in ("wrapS", "wrapT"))
        return Texture(self._pixels_by_image[image], (wrap_u, wrap_v))

    def _read_image(self, index: int) -> NDArray[np.uint8]:
        image = self._gltf.document["images"][index]
        uri = image.get("uri")
        if uri is not None and not uri.startswith("data:"):
            return self._source.read_texture(unquote(uri))
        with within(f"its image {index}"):
            return decode_texture(decode_data_uri(uri) if uri else bytes(self._gltf.view(image["bufferView"])))
