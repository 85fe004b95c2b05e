"""A training step recorded as a CUDA graph.

The networks are small, so a GPU would spend a step waiting for Python to launch its kernels.
"""

import logging
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

_WARM_UP_STEPS = 3


def repeated(step: Callable[[], Tensor], rng: torch.Generator) -> Iterator[Tensor]:
    """Take `step` again and again. Each result is valid until the next is asked for."""
    if rng.device.type == "cuda":
        yield from _replays(step, rng)
    while True:
        yield step()


def _replays(step: Callable[[], Tensor], rng: torch.Generator) -> Iterator[Tensor]:
    """Endless, unless the step cannot be recorded."""
    # Optimiser state and library handles must exist before recording, made off the main stream.
    stream = torch.cuda.Stream()
    for _ in range(_WARM_UP_STEPS):
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            result = step()
        torch.cuda.current_stream().wait_stream(stream)
        yield result
    try:
        graph = torch.cuda.CUDAGraph()
        graph.register_generator_state(rng)
        # The outer context restores the stream if recording fails, which the inner one does not.
        # "thread_local" lets another job's thread use the GPU meanwhile.
        with (
            torch.cuda.stream(stream),
            torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"),
        ):
            result = step()
    except RuntimeError as error:
        # Recording runs no kernel, so the networks are as the warm-up left them.
        logging.getLogger(__name__).warning("Training goes on without a CUDA graph: %s", error)
        return
    while True:
        graph.replay()
        yield result
