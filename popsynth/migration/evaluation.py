"""The results of a migration evaluation, and how they are saved and opened."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, TypeAdapter

from popsynth.errors import InputError, Problem, check_format
from popsynth.files import check_replaceable, finish_replacing, replacing
from popsynth.migration.models import Forecaster
from popsynth.migration.names import CHOSEN
from popsynth.migration.panel import Panel
from popsynth.migration.settings import Settings
from popsynth.migration.unit import TargetUnit, unit_of
from popsynth.tables.formulas import harmless

FORMAT_VERSION = 1
RECORD_FILE = "evaluation.json"
_PRIVATE = "private"
_MODELS_FILE = "models.json"
_TABLES = ("scores", "scores_by_size", "predictions", "forecasts", "synthetic_quality")
_NAMES = (*(f"{name}.csv" for name in _TABLES), _PRIVATE, RECORD_FILE)
_PANEL_FRAMES = ("rows", "indicators", "groups")
_FRAMES = ("held_out", "all_scores", "features", "shap", "synthetic_quality")
_FORECASTERS = TypeAdapter(dict[str, Forecaster])


class EvaluationRecord(BaseModel):
    format_version: int = FORMAT_VERSION
    settings: Settings
    varying: tuple[str, ...]
    problems: tuple[Problem, ...]
    deciding_split: str


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    panel: Panel
    deciding_split: str
    """The split whose results chose the forecasting model and sized its intervals."""
    held_out: pd.DataFrame
    """A row for each split, repeat, tested row and model."""
    all_scores: pd.DataFrame
    """A row for each split, model and size of place."""
    forecasters: dict[str, Forecaster]
    """`chosen`, and `learnt` too where only naive forecasts were chosen."""
    features: pd.DataFrame
    """The features of the main table's rows, as the final models see them."""
    shap: pd.DataFrame
    """SHAP values of a sample of rows. Columns are (forecaster or sign classifier, source)."""
    synthetic_quality: pd.DataFrame

    def __repr__(self) -> str:
        return (
            f"<Evaluation of {self.panel.settings.table.name}: {len(self.forecasts):,} forecasts>"
        )

    @cached_property
    def unit(self) -> TargetUnit:
        return unit_of(self.panel.rows["target"][self.panel.scored])

    @property
    def scores(self) -> pd.DataFrame:
        return self.all_scores[self.all_scores["size"] == "all"].drop(columns="size")

    @property
    def scores_by_size(self) -> pd.DataFrame:
        return self.all_scores[self.all_scores["size"] != "all"]

    @property
    def predictions(self) -> pd.DataFrame:
        """The chosen model's forecast for every held-out row."""
        rows = self.held_out[self.held_out["model"] == CHOSEN]
        rows = rows.sort_values(["split", "repeat", "row"])
        return rows[["place", "year", "split", "actual", "forecast"]].assign(
            low=rows["forecast"] - rows["reach"],
            high=rows["forecast"] + rows["reach"],
            model=rows["made_by"],
            repeat=rows["repeat"],
        )

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """For each upcoming row, the net migration of the year after its `year`."""
        return self.forecast_table(self.features[self.panel.rows["upcoming"][self.features.index]])

    def forecast_table(self, features: pd.DataFrame) -> pd.DataFrame:
        rows = self.panel.rows.loc[features.index]
        table = rows[["place", "year"]].join(self.forecasters[CHOSEN].forecast(features))
        return table.assign(migration_year=rows["year"] + 1, indicators_year=rows["observed"])

    def save(self, out: Path) -> None:
        """Write the results to a folder, replacing an earlier evaluation there."""
        check_folder(out, self.panel.settings)
        with replacing(out, lambda _: _NAMES, marker=RECORD_FILE) as folder:
            self._write(folder)

    def _write(self, folder: Path) -> None:
        for name in _TABLES:
            if len(table := getattr(self, name)):
                (folder / f"{name}.csv").write_text(as_csv(table), encoding="utf-8")
        private = folder / _PRIVATE
        private.mkdir()
        for owner, names in ((self.panel, _PANEL_FRAMES), (self, _FRAMES)):
            for name in names:
                getattr(owner, name).to_parquet(private / f"{name}.parquet", index=True)
        (private / _MODELS_FILE).write_bytes(_FORECASTERS.dump_json(self.forecasters))
        record = EvaluationRecord(
            settings=self.panel.settings,
            varying=self.panel.varying,
            problems=self.panel.problems,
            deciding_split=self.deciding_split,
        )
        (folder / RECORD_FILE).write_text(record.model_dump_json(indent=2), encoding="utf-8")

    @classmethod
    def open(cls, folder: Path) -> Self:
        def frames(names: tuple[str, ...]) -> dict[str, pd.DataFrame]:
            return {name: pd.read_parquet(folder / _PRIVATE / f"{name}.parquet") for name in names}

        try:
            finish_replacing(folder)
            found = json.loads((folder / RECORD_FILE).read_bytes())
            again = "Evaluate the table again."
            check_format(found["format_version"], FORMAT_VERSION, str(folder), again)
            record = EvaluationRecord.model_validate(found)
            about = {"varying": record.varying, "problems": record.problems}
            models = (folder / _PRIVATE / _MODELS_FILE).read_bytes()
            return cls(
                Panel(record.settings, **frames(_PANEL_FRAMES), **about),  # type: ignore[arg-type]
                record.deciding_split,
                forecasters=_FORECASTERS.validate_json(models),
                **frames(_FRAMES),
            )
        except (OSError, ValueError, KeyError, TypeError):
            remedy = "Name a folder that popsynth migration evaluate wrote."
            cause = "This is not a finished evaluation."
            raise InputError(Problem(cause, remedy, str(folder))) from None


def as_csv(table: pd.DataFrame) -> str:
    if "place" in table:
        places = pa.array(table["place"].astype(str), pa.string())
        table = table.assign(place=harmless(places).to_pylist())
    return table.to_csv(index=False, float_format="%.10g", lineterminator="\n")


def check_folder(out: Path, settings: Settings) -> None:
    """Refuse a folder in which saving would overwrite anything but an earlier evaluation."""
    check_replaceable(out, _NAMES, RECORD_FILE, settings.files.values(), "evaluation")
