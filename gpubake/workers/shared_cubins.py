"""Lets helper processes get a GPU's machine code from their parent, so that no kernel is compiled once for each."""

from collections.abc import Callable
from functools import partial

from gpubake.kernels.cuda.cubins import CompiledKernel, CompileRequest, CubinStore
from gpubake.workers.shared import Shared


class SharedCubinStore(CubinStore):
    """A store whose copy in a helper asks the original for each cubin that it lacks."""

    def __init__(self, on_compile: Callable[[], None]) -> None:
        super().__init__(on_compile)
        self._shared = Shared[CubinStore](self)

    def __reduce__(self) -> tuple[type[CubinStore], tuple[Shared[CubinStore]]]:
        return _HelpersCubinStore, (self._shared,)


class _HelpersCubinStore(CubinStore):
    def __init__(self, original: Shared[CubinStore]) -> None:
        super().__init__(on_compile=lambda: None)
        self._original = original

    def _read_or_compile(self, cache_name: str, request: CompileRequest) -> CompiledKernel:
        return self._original.apply_to_original(partial(CubinStore.get, request=request))
