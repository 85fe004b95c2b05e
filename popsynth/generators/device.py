"""Where a network trains, and on how many threads. Every model draws on the CPU."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch

from popsynth.errors import InputError, Problem
from popsynth.generators.base import GpuError, GpuMemoryError
from popsynth.progress import Progress

CPU = torch.device("cpu")
_MAX_THREADS = 4
# torch's allocator, the driver and cuBLAS each raise their own error for a full GPU.
_FULL_GPU_WORDS = "out of memory", "ALLOC_FAILED"


@contextmanager
def running_on(setting: str, progress: Progress) -> Iterator[torch.device]:
    """Choose the device for `auto`, `cpu` or `cuda`, show it, and explain a GPU's failures."""
    device = _choose_device(setting)
    limit_threads()
    if device == CPU:
        progress.device = "cpu"
        yield device
        return
    progress.device = f"cuda ({torch.cuda.get_device_name(device)})"
    try:
        yield device
    except RuntimeError as error:
        if any(words in str(error) for words in _FULL_GPU_WORDS):
            raise GpuMemoryError from None
        raise GpuError(f"Training on the GPU failed ({_first_line(error)}).") from error
    finally:
        with suppress(RuntimeError):  # A GPU that has failed refuses this too.
            torch.cuda.empty_cache()


def thread_count() -> int:
    """`OMP_NUM_THREADS`, or all cores but one: threads that wait for a busy core crawl."""
    if (chosen := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(int(chosen), 1)
    from joblib import cpu_count

    return max(min(int(cpu_count(only_physical_cores=True)) - 1, _MAX_THREADS), 1)


def limit_threads() -> None:
    torch.set_num_threads(thread_count())


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the CPU multiplies bfloat16 in hardware. Emulated, it is far slower than float32."""
    return device == CPU and torch.cpu._is_avx512_bf16_supported()


def _choose_device(setting: str) -> torch.device:
    if setting == "cpu":
        return CPU
    if (obstacle := _gpu_obstacle()) is None:
        return torch.device("cuda")
    if setting == "auto":
        return CPU
    cause = f"The device is set to cuda, but {obstacle}."
    raise InputError(Problem(cause, "Set the device to auto or cpu.", place="training.device"))


def _gpu_obstacle() -> str | None:
    """Why no GPU can be used. torch also calls one available that is too old for it, or full."""
    if not torch.cuda.is_available():
        return "torch finds no CUDA GPU on this computer"
    try:
        ones = torch.ones(2, 2, device="cuda")
        (ones @ ones).tolist()
    except RuntimeError as error:
        return f"torch cannot use this computer's GPU ({_first_line(error)})"
    return None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
