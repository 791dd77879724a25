"""The bakers that gpubake has, by their names in a pack's `Bakers` line."""

from collections.abc import Callable

from gpubake.bakers.base import Baker
from gpubake.bakers.image import ImageBaker
from gpubake.bakers.raw_copy import RawCopyBaker
from gpubake.project.settings import Settings

BAKERS: dict[str, Callable[[Settings], Baker]] = {"RawCopy": RawCopyBaker, "Image": ImageBaker}
