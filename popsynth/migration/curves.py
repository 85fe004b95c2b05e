"""The lines that are drawn through held-out forecasts."""

import numpy as np
import pandas as pd

from popsynth.arrays import Floats

_POINTS = 50


def roc_curve(actual: Floats, forecast: Floats) -> tuple[Floats, Floats]:
    """The shares of outflows and of inflows that are called inflows, as the threshold falls."""
    rows = pd.DataFrame({"out": actual <= 0, "in": actual > 0})
    called = np.vstack([[0, 0], rows.groupby(-forecast).sum().cumsum()])
    shares = called / called[-1]
    return shares[:, 0], shares[:, 1]


def fitted_band(actual: Floats, forecast: Floats) -> pd.DataFrame:
    """The least-squares line of forecast on actual, with its 95% confidence band."""
    from scipy.special import stdtrit

    count, centred = len(actual), actual - actual.mean()
    if count < 3 or not centred.any():
        return pd.DataFrame(columns=["actual", "line", "low", "high"])
    spread = (centred**2).sum()
    slope = (centred * forecast).sum() / spread
    error = np.sqrt(((forecast - forecast.mean() - slope * centred) ** 2).sum() / (count - 2))
    x = np.linspace(centred.min(), centred.max(), _POINTS)
    line = forecast.mean() + slope * x
    reach = stdtrit(count - 2, 0.975) * error * np.sqrt(1 / count + x**2 / spread)
    return pd.DataFrame(
        {"actual": x + actual.mean(), "line": line, "low": line - reach, "high": line + reach}
    )
