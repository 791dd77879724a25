"""The models of an effect, each read at most once."""

from collections.abc import Callable, Sequence

from gpubake.errors import BakeError, within
from gpubake.formats.effekseer.fields import Values
from gpubake.formats.effekseer.model import EffectModelFrame, read_effect_model


class EffectMeshes:
    """Reads every model of the `Models` table that a node asks for."""

    def __init__(self, paths: Sequence[str], read_dependency: Callable[[str], bytes | None]) -> None:
        self._paths = paths
        self._read = read_dependency
        self._frames_by_index: dict[int, list[EffectModelFrame]] = {}

    def frames(self, reference: Values) -> list[EffectModelFrame]:
        """The frames of the model in a node's `Model` section, or none if it names no file. Raises `BakeError`."""
        index = reference.get("Model", -1)
        if index < 0:
            return []
        if index not in self._frames_by_index:
            with within(f"model {self._paths[index]!r}"):
                data = self._read(self._paths[index])
                if data is None:
                    raise BakeError("is missing")
                self._frames_by_index[index] = read_effect_model(data)
        return self._frames_by_index[index]
