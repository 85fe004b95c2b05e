"""How the allocator's inner loops are compiled."""

from typing import Any, TypeVar, cast

from numba import njit

Kernel = TypeVar("Kernel")


def inner(kernel: Kernel) -> Kernel:
    """Compile a step that allocates nothing: counting references would take half its time.

    Only other kernels can call it, which spares the compiler the wrappers for Python.
    """
    options: dict[str, Any] = {
        "_nrt": False,
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        "fastmath": {"reassoc", "contract", "nnan", "nsz", "arcp"},
    }
    return cast(Kernel, njit(error_model="numpy", **options)(kernel))
