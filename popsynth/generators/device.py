"""Choosing the device and the number of threads for training. Models always draw on the CPU."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch

from popsynth.errors import InputError, Problem
from popsynth.generators.base import GpuError, GpuMemoryError
from popsynth.progress import Progress

CPU = torch.device("cpu")
_MAX_THREADS = 4
_CUDA_BUILD = "To use an NVIDIA GPU, install torch's CUDA build, as pytorch.org describes."
_UPDATE = "Update the NVIDIA driver, or install a build of torch for an older CUDA."
# torch's allocator, the driver and cuBLAS each raise their own error for a full GPU.
_FULL_GPU_WORDS = "out of memory", "ALLOC_FAILED"


@contextmanager
def running_on(setting: str, progress: Progress) -> Iterator[torch.device]:
    """Yield the device for `auto`, `cpu` or `cuda`, and turn a GPU's failures into `GpuError`."""
    device = _choose_device(setting, progress)
    limit_threads()
    if device == CPU:
        progress.device = "cpu"
        yield device
        return
    progress.device = torch.cuda.get_device_name(device)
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
    """Return `OMP_NUM_THREADS`, or all cores but one, as a busy core slows every thread down."""
    if (chosen := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(int(chosen), 1)
    from joblib import cpu_count

    return max(min(int(cpu_count(only_physical_cores=True)) - 1, _MAX_THREADS), 1)


def limit_threads() -> None:
    torch.set_num_threads(thread_count())


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the CPU multiplies bfloat16 in hardware. Emulated, it is far slower than float32."""
    return device == CPU and torch.cpu._is_avx512_bf16_supported()


def _choose_device(setting: str, progress: Progress) -> torch.device:
    if setting == "cpu":
        return CPU
    if (found := _gpu_obstacle()) is None:
        return torch.device("cuda")
    obstacle, remedy = found
    if setting == "auto":
        progress.why_cpu = Problem(f"Training ran on the CPU: {obstacle}.", remedy, severity="note")
        return CPU
    cause = f"The device is set to cuda, but {obstacle}."
    raise InputError(
        Problem(cause, f"{remedy} Or train on the CPU.".strip(), setting="training.device")
    )


def _gpu_obstacle() -> tuple[str, str] | None:
    """Return why no GPU can be used and the remedy, or None if one can."""
    # torch says why CUDA did not start, such as a driver that is too old, only in a warning.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        is_available = torch.cuda.is_available()
    if is_available:
        try:  # torch reports a GPU as available even if it is too old, or full.
            ones = torch.ones(2, 2, device="cuda")
            (ones @ ones).tolist()
        except RuntimeError as error:
            return f"torch cannot use this computer's GPU ({_first_line(error)})", _UPDATE
        return None
    if torch.version.cuda is None:
        return "this torch is a CPU build, as a plain install on Windows or macOS is", _CUDA_BUILD
    if caught:
        reason = _first_line(caught[0].message)
        return f"CUDA {torch.version.cuda} did not start ({reason})", _UPDATE
    return "torch finds no NVIDIA GPU with a driver on this computer", ""


def _first_line(error: Exception | str) -> str:
    return str(error).partition("\n")[0]
