"""The names of the candidate models and the test splits, in files and on screen."""

CHOSEN = "chosen"
LEARNT = "learnt"
"""The best learnt model. It is kept for inspection when a naive forecast was chosen."""
POOLED = "pooled"
DIRECTION = "sign"
"""The prefix of the classifiers, which forecast the sign but not the amount."""
NAIVE = {
    "zero": "Always zero",
    "last_value": "Last year's value",
    "own_mean": "The place's mean rate",
    "typical_value": "The median of all places",
    "typical_rate": "The median rate of all places",
}
QUESTIONS = {
    "year": "How well are later years forecast for the places in the table?",
    "place": "How well is a place forecast that the model was not trained on?",
}
GENERATORS = {
    "ctgan": "CTGAN",
    "tvae": "TVAE",
    "copulagan": "CopulaGAN",
    "guided_wgan": "Guided WGAN",
}
KS = "ks:"
"""The prefix of the columns that hold Kolmogorov-Smirnov p-values."""
_KINDS = {
    "linear": "Linear",
    "forest": "Forest",
    "xgboost": "XGBoost",
    "mlp": "MLP",
    DIRECTION: "Sign classifier",
}
_DATA = {
    "real": "real rows",
    "large": "large places",
    "synthetic": "synthetic rows",
    "corrected": "synthetic rows + sign",
}
TITLES = (
    {CHOSEN: "Chosen", POOLED: "Pooled rates and history"}
    | NAIVE
    | {f"{k}_{d}": f"{kind} on {data}" for k, kind in _KINDS.items() for d, data in _DATA.items()}
)


def is_classifier(model: str) -> bool:
    return model.startswith(f"{DIRECTION}_")
