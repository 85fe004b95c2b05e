"""A stand-in for a CUDA GPU, which computes on the CPU but refuses what a GPU refuses.

It holds the code to CUDA's rules on devices, generators and graphs. It says nothing of real
kernels, drivers or speed.
"""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda")
aten = torch.ops.aten
# With `torch.tensor`, whose values come from the host.
_WAITING_FOR_THE_HOST = {aten._local_scalar_dense, aten.nonzero, aten.equal, aten.lift_fresh}
_WAITING_FOR_THE_HOST |= {aten.masked_select, aten.repeat_interleave, aten.bincount}
_CROSSING = {Tensor.copy_, Tensor.to, torch._has_compatible_shallow_copy_type}


@contextmanager
def simulated_gpu(monkeypatch):
    gpu = _Gpu()
    stream = SimpleNamespace(wait_stream=lambda _: None)
    for name, value in {
        "is_available": lambda: True,
        "get_device_name": lambda _: "simulated",
        "Stream": lambda: stream,
        "current_stream": lambda: stream,
        "stream": nullcontext,
        "CUDAGraph": _Graph,
        "graph": gpu.recording,
    }.items():
        monkeypatch.setattr(torch.cuda, name, value)
    monkeypatch.setattr(torch, "Generator", _Generator)
    with gpu:
        yield gpu


class _Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.place = torch.device(device)

    device = property(lambda self: self.place)


class _Gpu(TorchFunctionMode):
    """Marks the memory that is meant to be on the GPU, and checks each call against the marks."""

    graph = None
    is_recording = False

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = _tensors((args, kwargs))
        on_gpu = any(map(_is_marked, tensors))
        if on_gpu and func == Tensor.device.__get__:
            return CUDA
        if on_gpu and func in (Tensor.numpy, Tensor.__array__):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if on_gpu and func in (Tensor.cpu, Tensor.tolist):
            if self.is_recording:
                raise RuntimeError("operation not permitted when stream is capturing")
            return func(args[0].clone())
        if on_gpu and func not in _CROSSING and any(t.ndim and not _is_marked(t) for t in tensors):
            raise RuntimeError(f"Expected all tensors to be on the same device in {func}")
        if func is Tensor.copy_:
            return func(*args, **kwargs)
        if kwargs.get("device") is not None and func is not Tensor.to:
            on_gpu = torch.device(kwargs["device"]) == CUDA
            kwargs["device"] = "cpu" if on_gpu else kwargs["device"]
        if (rng := kwargs.get("generator")) is not None and (rng.device == CUDA) != on_gpu:
            raise RuntimeError(f"The generator of {func} is on another device")
        result = func(*args, **kwargs)
        for tensor in _tensors(result) if on_gpu else ():
            tensor.untyped_storage().is_on_gpu = True
        return result

    @contextmanager
    def recording(self, graph, stream, capture_error_mode):
        self.graph, self.is_recording = graph, True
        try:
            with graph:
                yield
        finally:
            self.is_recording = False


class _Graph(TorchDispatchMode):
    """Like a CUDA graph, it repeats the same operations on the same memory, and no Python."""

    def __init__(self):
        super().__init__()
        self.operations, self.generators, self.replays = [], [], 0

    def register_generator_state(self, rng):
        self.generators.append(rng)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        is_masking = func.overloadpacket in (aten.index, aten.index_put_) and any(
            index.dtype == torch.bool for index in _tensors(args[1])
        )
        if is_masking or func.overloadpacket in _WAITING_FOR_THE_HOST:
            raise RuntimeError(f"{func} is not permitted when stream is capturing")
        if torch.Tag.nondeterministic_seeded in func.tags and not any(
            rng._cdata == kwargs["generator"]._cdata for rng in self.generators
        ):
            raise RuntimeError(f"The generator of {func} is not registered with the graph")
        result = func(*args, **kwargs)
        if func.namespace == "aten" and not func.is_view:
            self.operations.append((func, args, kwargs, result))
        return result

    def replay(self):
        self.replays += 1
        if self.replays == 1:
            return  # Unlike a GPU, we ran the operations while recording them.
        with torch._C.DisableTorchFunction(), torch.no_grad():
            for func, args, kwargs, result in self.operations:
                for old, new in zip(_tensors(result), _tensors(func(*args, **kwargs)), strict=True):
                    old.copy_(new)


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _is_marked(tensor):
    return hasattr(tensor.untyped_storage(), "is_on_gpu")
