"""Training on a GPU: on a simulated one everywhere, and on the real one where there is one."""

import re
import warnings
from dataclasses import replace

import pandas as pd
import pytest
import torch

from popsynth.errors import InputError
from popsynth.generators.adversarial import loop
from popsynth.generators.autoregressive.model import Autoregressive
from popsynth.generators.base import GpuError, GpuMemoryError
from popsynth.generators.ctgan import CtGan
from popsynth.generators.wgan import Wgan
from popsynth.progress import Progress
from popsynth.study.sections import GeneratorSettings
from tests.generators import survey
from tests.generators.gpu import simulated_gpu

GANS = [(kind, preset) for kind in (CtGan, Wgan) for preset in ("default", "paper")]
MODELS = [*GANS, (Autoregressive, "default")]
# A plain skip, even in CI, which has no GPU.
REAL = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")


@pytest.fixture
def gpu(monkeypatch):
    with simulated_gpu(monkeypatch) as simulated:
        yield simulated


@pytest.fixture(scope="module")
def sample():
    pool = survey.pool(900)
    return replace(pool, areas=pd.Categorical(pool.persons.pop("region")))


def fit(kind, sample, progress=None, **training):
    return kind.fit(
        sample, GeneratorSettings(training={"epochs": 7} | training), 0, progress or Progress()
    )


def draw(model, count=300):
    return model.draw(count, area="north", conditions={}, seed=0, progress=Progress()).persons


@pytest.mark.parametrize(("kind", "preset"), MODELS)
def test_a_simulated_gpu_trains_exactly_the_model_that_the_cpu_does(
    kind, preset, sample, monkeypatch, tmp_path, caplog
):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    settings = {"preset": preset, "epochs": 2 if kind is Autoregressive else 7}
    on_cpu, on_gpu = Progress(), Progress()
    expected = draw(fit(kind, sample, on_cpu, device="cpu", **settings))
    with monkeypatch.context() as patch, simulated_gpu(patch) as gpu:
        model = fit(kind, sample, on_gpu, **settings)
        assert draw(model).equals(expected)
        model.save(tmp_path)
    assert not caplog.records
    assert kind is Autoregressive or gpu.graph.replays == 4
    assert (on_gpu.device, on_gpu.curves) == ("simulated", on_cpu.curves)
    assert draw(kind.load(tmp_path, sample, GeneratorSettings(training=settings))).equals(expected)


@pytest.mark.parametrize(
    "slip",
    [
        lambda fake: fake.sum().item(),
        lambda fake: fake[fake > 0.5].sum(),
        lambda fake: torch.tensor(0.0, device=fake.device),
    ],
)
def test_a_step_that_cannot_be_recorded_is_taken_without_a_graph(
    slip, gpu, sample, monkeypatch, caplog
):
    batch, progress = Wgan.batch, Progress()

    def slipping(self):
        made = batch(self)
        slip(made.fake)
        return made

    monkeypatch.setattr(Wgan, "batch", slipping)
    fit(Wgan, sample, progress, epochs=5)
    assert "without a CUDA graph" in caplog.text
    assert (gpu.graph.replays, len(progress.curves)) == (0, 5)


@pytest.mark.parametrize(
    ("message", "kind", "words"),
    [
        ("CUDA out of memory. Tried to allocate 2 MiB", GpuMemoryError, "ran out of memory"),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED", GpuMemoryError, "ran out of memory"),
        ("CUDA error: launch failure\nAdvice", GpuError, r"failed \(CUDA error: launch failure\)"),
    ],
)
def test_a_gpu_that_fails_is_explained(message, kind, words, gpu, sample, monkeypatch):
    def fail(*_):
        raise RuntimeError(message)

    monkeypatch.setattr(Wgan, "batch", fail)
    monkeypatch.setattr(torch.cuda, "empty_cache", fail)
    with pytest.raises(kind, match=f"{words}.* train on the CPU"):
        fit(Wgan, sample)


def test_a_tensor_left_on_the_cpu_is_caught(gpu, sample, monkeypatch):
    monkeypatch.setattr(Wgan, "margin_loss", lambda _, chances, area: chances * torch.ones(1))
    with pytest.raises(GpuError, match="on the same device"):
        fit(Wgan, sample)


def test_a_gpu_that_torch_finds_but_cannot_use_is_passed_over(gpu, sample, monkeypatch):
    def too_old(*_):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(torch.Tensor, "tolist", too_old)
    progress = Progress()
    fit(Autoregressive, sample, progress, epochs=1)
    assert progress.device == "cpu"
    with pytest.raises(InputError, match=r"cannot use this computer's GPU \(CUDA error: no kernel"):
        fit(Wgan, sample, device="cuda")


def too_old():
    warnings.warn("CUDA initialization: The NVIDIA driver on your system is too old", stacklevel=1)
    return False


@pytest.mark.parametrize(
    ("built_for", "is_available", "words"),
    [
        (None, lambda: False, "a CPU build.*install torch's CUDA build"),
        ("13.0", too_old, "driver on your system is too old.*Update the NVIDIA driver"),
        ("13.0", lambda: False, "finds no NVIDIA GPU"),
    ],
)
def test_why_there_is_no_gpu_is_said(built_for, is_available, words, sample, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", built_for)
    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    with pytest.raises(InputError, match=words):
        fit(Wgan, sample, device="cuda")
    fit(Wgan, sample, progress := Progress(), epochs=1)
    assert re.search(f"ran on the CPU.*{words}", str(progress.why_cpu))


@REAL
@pytest.mark.parametrize("kind", [CtGan, Wgan, Autoregressive])
def test_a_real_gpu_learns_the_sample(kind, sample, caplog):
    drawn = draw(fit(kind, sample, device="cuda", epochs=600), 8000)
    assert "without a CUDA graph" not in caplog.text
    assert (drawn.tenure == "rent").mean() == pytest.approx(0.8, abs=0.05)
    assert (drawn.skis == "yes").mean() > 0.8


@REAL
@pytest.mark.parametrize(("kind", "preset"), GANS)
def test_a_real_graph_takes_the_steps_that_python_does(kind, preset, sample, monkeypatch, caplog):
    replayed, plain = Progress(), Progress()
    fit(kind, sample, replayed, device="cuda", preset=preset)
    monkeypatch.setattr(loop, "_replays", lambda *_: ())
    fit(kind, sample, plain, device="cuda", preset=preset)
    assert "without a CUDA graph" not in caplog.text
    assert replayed.curves[-1] == pytest.approx(plain.curves[-1], rel=0.02, abs=0.02)
