"""The paper's training sets, and its measures of how realistic synthetic rows are."""

import numpy as np
import pandas as pd
from scipy import spatial, stats

from popsynth.core.arrays import Floats
from popsynth.core.metrics.fidelity import tvc
from popsynth.migration.features import VALUE
from popsynth.migration.names import KS

TARGET = "target"
_FENCE = 3.0
_BINS = 10
_NEIGHBOURS = 5


def training_set(features: pd.DataFrame, target: "pd.Series[float]") -> pd.DataFrame:
    """Build training rows without outliers, and with column means in the empty cells."""
    values = features.loc[:, features.columns.str.startswith(VALUE)]
    rows = without_outliers(values.assign(**{TARGET: target}))
    return rows.fillna(rows.mean().fillna(0.0))


def without_outliers(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop rows with a value more than three interquartile ranges outside the quartiles."""
    lower, upper = rows.quantile(0.25), rows.quantile(0.75)
    # A column that is mostly one value, such as a flag, has no range to measure by.
    fence = (_FENCE * (upper - lower)).where(upper > lower)
    outlying = ((rows < lower - fence) | (rows > upper + fence)).any(axis=1)
    return rows if (~outlying).sum() < 2 else rows[~outlying]


def inputs_of(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop(columns=TARGET)


def centre_and_spread(rows: pd.DataFrame) -> "tuple[pd.Series[float], pd.Series[float]]":
    spread = rows.std(ddof=0)
    return rows.mean(), spread.where(spread > 1e-9 * rows.abs().max(), 1.0)


def at_most(rows: pd.DataFrame, most: int, seed: int) -> pd.DataFrame:
    return rows if len(rows) <= most else rows.sample(most, random_state=seed)


def quality(real: pd.DataFrame, synthetic: pd.DataFrame, seed: int) -> dict[str, float]:
    """Average each measure over synthetic sets of the same length as the real one."""
    starts = range(0, len(synthetic) - len(real) + 1, len(real))
    sets = np.stack([synthetic.to_numpy(float)[start : start + len(real)] for start in starts])
    centre, spread = (part.to_numpy() for part in centre_and_spread(real))
    actual, sets = (real.to_numpy(float) - centre) / spread, (sets - centre) / spread
    rng = np.random.default_rng(seed)
    accuracy = np.array([two_sample_accuracy(actual, rows, rng) for rows in sets])
    columns = stats.ks_2samp(actual[None], sets, axis=1, method="asymp").pvalue.mean(axis=0)
    inflows = [np.bincount(rows[TARGET] > 0, minlength=2) * 1.0 for rows in (real, synthetic)]
    return {
        "total_variation": float(tvc(*inflows)),
        "jensen_shannon": float(np.mean([jensen_shannon(actual, rows) for rows in sets])),
        "correlation": float(np.mean([correlation_similarity(actual, rows) for rows in sets])),
        "c2st": float(accuracy.mean()),
        "c2st_p": float(two_sample_p(accuracy, len(real)).mean()),
    } | {f"{KS}{name}": float(p) for name, p in zip(real.columns, columns, strict=True)}


def jensen_shannon(real: Floats, synthetic: Floats) -> float:
    """The divergence in bits between the columns' histograms, averaged over columns."""
    both = np.concatenate([real, synthetic])
    width = np.maximum(np.ptp(both, axis=0), 1e-9) / _BINS
    bins = np.minimum((both - both.min(axis=0)) // width, _BINS - 1)
    inside = bins[..., None] == np.arange(_BINS)
    counts = inside[: len(real)].sum(axis=0), inside[len(real) :].sum(axis=0)
    return float(np.mean(spatial.distance.jensenshannon(*counts, base=2, axis=1) ** 2))


def correlation_similarity(real: Floats, synthetic: Floats) -> float:
    """One less half the gap between two Pearson correlations, averaged over pairs of columns."""
    with np.errstate(invalid="ignore", divide="ignore"):
        first, second = (np.nan_to_num(np.corrcoef(rows.T)) for rows in (real, synthetic))
    return float(1 - np.abs(first - second)[np.triu_indices(real.shape[1], 1)].mean() / 2)


def two_sample_accuracy(real: Floats, synthetic: Floats, rng: np.random.Generator) -> float:
    """Return how often a nearest-neighbour classifier tells real rows from synthetic ones."""
    half = len(real) // 2
    real, synthetic = rng.permutation(real), rng.permutation(synthetic)
    tree = spatial.KDTree(np.concatenate([real[:half], synthetic[:half]]))
    ranks = list(range(1, min(_NEIGHBOURS, 2 * half - 1) + 1))
    called_real = [
        ((tree.query(rows[half:], ranks)[1] < half).mean(axis=1) > 0.5).mean()
        for rows in (real, synthetic)
    ]
    return float(called_real[0] + 1 - called_real[1]) / 2


def two_sample_p(accuracy: Floats, tested: int) -> Floats:
    """The chance of so high an accuracy under its null distribution, N(1/2, 1/(4 tested))."""
    return np.asarray(stats.norm.sf(accuracy, 0.5, (4 * tested) ** -0.5))
