"""Where a network runs, and on how many threads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from popsynth.errors import InputError, Problem
from popsynth.generators.base import GpuMemoryError
from popsynth.progress import Progress

_MOST_THREADS = 4


def choose_device(setting: str) -> torch.device:
    """The device for `auto`, `cpu` or `cuda`: CUDA when present, else the CPU."""
    present = setting != "cpu" and torch.cuda.is_available()
    if setting == "cuda" and not present:
        raise InputError(
            Problem(
                "The device is set to cuda, but torch finds no CUDA GPU on this computer.",
                "Set the device to auto or cpu.",
                place="training.device",
            )
        )
    return torch.device("cuda" if present else "cpu")


def thread_count() -> int:
    """`OMP_NUM_THREADS`, or all cores but one: threads that wait for a busy core crawl."""
    if (chosen := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(int(chosen), 1)
    from joblib import cpu_count

    return max(min(int(cpu_count(only_physical_cores=True)) - 1, _MOST_THREADS), 1)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the CPU multiplies bfloat16 in hardware. Emulated, it is far slower than float32."""
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def running_on(setting: str, progress: Progress) -> Iterator[torch.device]:
    """Choose the device, show it, and put running out of its memory in the planner's words."""
    device = choose_device(setting)
    on_gpu = device.type == "cuda"
    progress.device = f"cuda ({torch.cuda.get_device_name(device)})" if on_gpu else "cpu"
    torch.set_num_threads(thread_count())
    try:
        yield device
    except torch.OutOfMemoryError:
        raise GpuMemoryError from None
    finally:
        if on_gpu:
            torch.cuda.empty_cache()
