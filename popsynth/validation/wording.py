"""How to read each figure and how to spell it, on the pages, in reports and in a terminal."""

from numbers import Integral, Real

import pandas as pd

from popsynth.validation.cells import MAX_POINTS
from popsynth.validation.fairness import FALSE_ALARMS, MIN_ROWS, RARE_BELOW, TOLERANCE

HOW_TO_READ = {
    "Fresh resample": "What a random draw from the weighted sample scores, with no controls: a "
    "population that scores about the same is as good as the sample allows. The draw has the "
    "population's size or, against the sample itself, the survey's.",
    "TVC": "Total variation complement: 1 when an attribute has the same shares on both sides, "
    "and 0.95 when 5% would have to change category. Missing values are not counted.",
    "Adherence": "The share of the population in categories that the reference has at all. "
    "Below 1, the population holds categories that the reference lacks.",
    "SRMSE": "The typical error of a cell's share in a cross-table, over the mean share of all "
    "possible cells. 0 is perfect. It grows with the number of cells, so read it beside the "
    "resample's.",
    "Pearson's r": "1 when synthetic figures rise and fall in step with the actual ones.",
    "R squared": "1 when every point lies on the diagonal. Unlike r, it falls if the synthetic "
    "figures are too high or too low throughout.",
    "RSSZ": "A zone's misses, measured against what chance would give. Below 1 the zone is "
    "successful.",
    "Absolute error": "The sum of the misses, in persons or households.",
    "Combinations": "How many different kinds of row there are, over all attributes.",
    "Precision": "The share of synthetic rows whose whole combination the reference has. A small "
    "reference lacks many real combinations, which lowers it.",
    "Recall": "The share of the reference's rows whose whole combination was made.",
    "Unseen combinations": "Those that the reference has and the sample lacks. Only a generator "
    "can make them.",
    "Copies": "Rows equal to a sample row in every attribute may identify a respondent, and a "
    "donor copied very often gives the population less variety than its size suggests.",
    "Bland-Altman": "Each cell's difference against its size. About 95% of cells lie between the "
    "limits of agreement: the narrower, the better. The bias is 0 where both sides' shares add "
    "up to 100%, as here. Cells that are empty on both sides are left out.",
    "Thinning": f"Only the {MAX_POINTS // 2:,} points furthest out and an even spread of the rest "
    "are drawn. The figures use them all.",
    "Pairs": "The SRMSE of each two-way table. The darkest pairs were kept worst.",
    "Ratio": "A group's synthetic share over its share in the weighted original sample; 0.5 means "
    f"that half of it is gone. Groups under {RARE_BELOW:.0%} are listed, and any that is flagged.",
    "Flags": f"A group is flagged when it is under {TOLERANCE} or over {1 / TOLERANCE} times "
    "its original share, beyond chance, and the controls do not explain it. The intervals allow "
    f"for the number of groups, so a fair population has any flag at most {FALSE_ALARMS:.0%} of "
    f"the time. Groups with fewer than {MIN_ROWS} sample rows are not judged.",
    "Times": "A run that reused a trained model, as the hybrid does CT-GAN's, counts only the "
    "time to load it.",
    "Accuracy": "How often a classifier (XGBoost) tells real rows from synthetic ones, on donors "
    "that it has not seen. 50% means that it cannot.",
    "SHAP": "How much an attribute moves the classifier's opinion of a row. To the right are "
    "categories that make it look synthetic, of which the population has too many.",
}


def format_figure(value: object, scale: float | None = None) -> str:
    """Write a figure, with more decimals the smaller `scale` is (by default, the figure)."""
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if not isinstance(value, Real):
        return str(value)
    if pd.isna(number := float(value)):
        return "–"
    if number == 0 or abs(number) >= 1e6:
        return f"{number:z.3g}"
    size = round(scale or abs(number), 4)
    return f"{number:z,.{4 if size <= 1 else 3 if size < 10 else 2}f}"


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for name, column in table.items():
        scale = column.abs().max() if column.dtype == float else None
        columns[name] = [format_figure(value, scale) for value in column]
    return pd.DataFrame(columns, dtype=object)


def aids(*names: str) -> dict[str, str]:
    return {name: HOW_TO_READ[name] for name in names}
