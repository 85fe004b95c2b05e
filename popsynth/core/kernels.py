"""Compiled loops that are quick to load.

Before numba loads a cached function it imports its whole compiler, and SciPy's linear algebra with
it: a quarter of a small run. Machine code needs none of that, so the cache here leaves it out.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.environment import Environment
from numba.core.runtime.nrt import rtsys

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


class _Results(CompileResultCacheImpl):
    def reduce(self, cres: Any) -> tuple[Any, ...]:
        """Each NumPy function that it calls has an environment, which would import its module."""

        def needed(part: Any) -> Any:
            if type(part) is tuple and all(isinstance(each, Environment) for each in part):
                return tuple(each for each in part if each.consts)
            return part

        return tuple(map(needed, super().reduce(cres)))  # type: ignore[no-untyped-call]


class _Cache(FunctionCache):
    _impl_class = _Results

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            try:
                return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]
            except (AttributeError, ImportError):
                # The cache is left from before an upgrade, and names a class that is gone.
                self.flush()  # type: ignore[no-untyped-call]
                return None


def kernel(**options: Any) -> Callable[[Kernel], Kernel]:
    """`numba.njit(cache=True, nogil=True, **options)`, for a function that prints nothing."""

    def compiled(function: Kernel) -> Kernel:
        dispatcher = njit(nogil=True, **options)(function)
        dispatcher._cache = _Cache(function)  # type: ignore[no-untyped-call]
        return cast(Kernel, dispatcher)

    return compiled


def inner(function: Kernel) -> Kernel:
    """Compile a step that allocates nothing, since counting references would take half its time.

    Only other kernels can call it, which spares the compiler the wrappers for Python.
    """
    options: dict[str, Any] = {
        "_nrt": False,
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        "fastmath": {"reassoc", "contract", "nnan", "nsz", "arcp"},
    }
    return cast(Kernel, njit(error_model="numpy", **options)(function))
