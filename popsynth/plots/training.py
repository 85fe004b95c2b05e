"""Training curves."""

from collections.abc import Mapping, Sequence

import plotly.graph_objects as go

from popsynth.plots import theme

Curves = Sequence[Mapping[str, float]]
_LOSSES = {"generator_loss": "Generator", "critic_loss": "Critic", "training_loss": "Training"}
_HELD_OUT = {"held_out_error": "Two-way table error", "held_out_loss": "Held-out loss"}


def losses(curves: Curves) -> go.Figure | None:
    """Each loss by epoch, or None where there is none."""
    return _lines(curves, _LOSSES, "Loss")


def held_out_fit(curves: Curves) -> go.Figure | None:
    """The fit to rows that training never saw, or None where none were held out."""
    return _lines(curves, _HELD_OUT, "Held-out fit (lower is better)")


def _lines(curves: Curves, names: Mapping[str, str], title: str) -> go.Figure | None:
    traces = []
    for key, name in names.items():
        if points := [(point["epoch"], point[key]) for point in curves if key in point]:
            epochs, values = zip(*points, strict=True)
            traces.append(
                go.Scatter(x=epochs, y=values, name=name, mode="lines+markers", marker_size=4)
            )
    if not traces:
        return None
    return theme.figure(
        *traces, height=280, showlegend=True, xaxis={"title": "Epoch"}, yaxis={"title": title}
    )
