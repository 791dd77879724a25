"""Compiles a SPARK effect from its XML source to the binary that the game loads."""

import posixpath
import re

from gpubake.bakers.particle.spark_bounds.measure import measure_system
from gpubake.errors import BakeError
from gpubake.formats.spark.binary import write_spark
from gpubake.formats.spark.objects import SparkObject
from gpubake.formats.spark.source import read_spark_source

_ABSOLUTE_PATH = re.compile(r"/|[A-Za-z]:")


def compile_spark(data: bytes, name: str) -> bytes:
    """The `.spk` bytes of the `.spark` source `data`, whose path inside its pack is `name`.

    Raises `BakeError` with a cause that names the object at fault, but not the file.
    """
    system = read_spark_source(data)
    for group in system["groups"]:
        if group["renderer"] is not None:
            _check_texture(group["renderer"], group, name)
    return write_spark(system, measure_system(system))


def _check_texture(renderer: SparkObject, group: SparkObject, source_name: str) -> None:
    """Refuse a texture that the game could not find from the effect's own folder."""
    texture = renderer["texture"].replace("\\", "/")
    subject = f"{renderer} of {group}: the texture path {renderer['texture']!r}"
    if _ABSOLUTE_PATH.match(texture):
        raise BakeError(f"{subject} must be relative")
    folder = posixpath.dirname(source_name.replace("\\", "/"))
    if posixpath.normpath(posixpath.join(folder, texture)).split("/")[0] == "..":
        raise BakeError(f"{subject} climbs out of the pack")
