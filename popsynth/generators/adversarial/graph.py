"""A training step recorded as a CUDA graph.

The networks are small, so a GPU would spend a step waiting for Python to launch its kernels.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

_WARM_UP_STEPS = 3


def replayed(step: Callable[[], Tensor], rng: torch.Generator) -> Callable[[], Tensor]:
    """`step`, recorded and replayed on a GPU. Its result is valid until the next call."""
    return _replays(step, rng).__next__ if rng.device.type == "cuda" else step


def _replays(step: Callable[[], Tensor], rng: torch.Generator) -> Iterator[Tensor]:
    # Optimiser state and library handles must exist before recording, made off the main stream.
    stream = torch.cuda.Stream()
    for _ in range(_WARM_UP_STEPS):
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            result = step()
        torch.cuda.current_stream().wait_stream(stream)
        yield result
    graph = torch.cuda.CUDAGraph()
    graph.register_generator_state(rng)
    # Another job's thread may use the GPU meanwhile.
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        result = step()
    while True:
        graph.replay()
        yield result
