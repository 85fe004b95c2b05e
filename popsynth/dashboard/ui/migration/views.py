"""The Migration page's views of a finished evaluation."""

import math
from typing import Any

import pandas as pd
import streamlit as st

from popsynth.dashboard import ui
from popsynth.dashboard.ui.forecast_tables import show_verdict
from popsynth.dashboard.ui.migration.opened import choose_model, view_button
from popsynth.migration import summary, whatif
from popsynth.migration.evaluation import Evaluation, as_csv
from popsynth.migration.names import CHOSEN, DIRECTION, LEARNT, QUESTIONS, TITLES, is_classifier
from popsynth.migration.unit import PEOPLE, TargetUnit
from popsynth.migration.whatif import NOT_CAUSE
from popsynth.plots import migration as plots
from popsynth.plots import shap as shap_plots

_SPLITS = {"year": "Later years", "place": "Unseen places"}
_SHARE = "%.2f"
_QUALITY = {
    "generator": ("Generator", None),
    "used": ("Used", None),
    "total_variation": ("1 − total variation", "%.3f"),
    "jensen_shannon": ("Jensen-Shannon", "%.3f"),
    "correlation": ("Correlation similarity", "%.3f"),
    "c2st": ("Two-sample accuracy", "%.3f"),
    "c2st_p": ("Its p-value", "%.3f"),
}


def skill(evaluation: Evaluation) -> None:
    splits, unit = summary.splits(evaluation), evaluation.unit
    with st.container(horizontal=True, gap="large"):
        split = st.radio(
            "Tested on", list(splits), format_func=_SPLITS.__getitem__, horizontal=True
        )
        size = "all"
        if len(splits[split]) > 1:
            size = st.radio("Places", splits[split], format_func=str.capitalize, horizontal=True)
    st.subheader(QUESTIONS[split], anchor=False)
    show_verdict(*summary.verdict(evaluation, split, size))
    board = summary.leaderboard(evaluation, split, size)
    ui.chart(plots.differences(board, unit))
    st.caption("Bars are 95% intervals, and arrows are off the scale. Grey marks naive forecasts.")
    _table(board, _board_columns(unit), height="content")
    st.caption(
        f"MAE is the mean error in {unit.name} and MSE the mean squared error; weights are "
        "populations. AUC and F1 say how well gains are told from losses. Coverage should be near "
        "0.80. Only Chosen was picked without seeing these rows: the top of a list is partly luck."
    )
    models = list(board.index)
    model = st.selectbox("Model to plot", models, models.index(CHOSEN), TITLES.__getitem__)
    shown = (model, board["best_naive"][CHOSEN])
    tested = {TITLES[name]: summary.tested(evaluation, split, size, name) for name in shown}
    left, right = st.columns(2)
    with left:
        ui.chart(plots.roc(tested))
    with right:
        if not is_classifier(model):
            ui.chart(plots.predicted_against_true(tested[TITLES[model]], unit))


def forecasts(evaluation: Evaluation) -> None:
    show_verdict(*summary.verdict(evaluation, evaluation.deciding_split))
    made_with, unit = summary.made_with(evaluation), evaluation.unit
    st.markdown(f"Net migration in {unit.name}, with 80% intervals, by {made_with}.")
    if unit != PEOPLE:
        st.caption(
            "The target has fractions, as a rate does, so it is not applied as people. "
            "Download the forecasts, and give their unit in a scenario's migration lever."
        )
    with st.container(horizontal=True):
        _apply_button(evaluation)
        ui.download("Forecasts", lambda: as_csv(evaluation.forecasts), "forecasts.csv")
        ui.download("Scores", lambda: as_csv(evaluation.scores), "scores.csv")
        ui.download("Held-out rows", lambda: as_csv(evaluation.predictions), "predictions.csv")
    _table(summary.labelled_forecasts(evaluation), _forecast_columns(unit))


def _apply_button(evaluation: Evaluation) -> None:
    """Offer a scenario, if the study has a population and the places are its zones."""
    if evaluation.unit != PEOPLE or (run := ui.current_run()) is None:
        return
    from popsynth.dashboard.tasks.scenario import baseline_of
    from popsynth.dashboard.ui.scenarios.page import open_forecast
    from popsynth.scenarios.lever_files import zones_of

    run = baseline_of(run)
    places, made = pd.Index(evaluation.forecasts["place"].unique(), name="place"), ui.open_run(run)
    if not (made.has_population and zones_of(made.geography, places)):
        return
    if st.button("Apply to the population", type="primary", icon=":material/alt_route:"):
        open_forecast(run, f"Forecast from {evaluation.panel.settings.table.stem}")


def drivers(evaluation: Evaluation) -> None:
    view, unit = choose_model(evaluation), evaluation.unit.name
    if view == CHOSEN and LEARNT in evaluation.forecasters:
        return
    if DIRECTION in evaluation.shap and st.toggle("Explain the paper's sign classifier"):
        view, unit = DIRECTION, "chance of a gain"
        st.caption("Its AUC on held-out rows, under Skill, says whether it can be trusted.")
    shap, values = summary.global_shap(evaluation, view)
    st.caption(
        f"A SHAP value is how far an indicator moves one forecast. These are of {len(shap):,} "
        f"rows. {NOT_CAUSE}"
    )
    ui.chart(shap_plots.bar(shap, unit=unit))
    ui.chart(shap_plots.beeswarm(shap, values, unit=unit))
    source = st.selectbox("Dependence on", list(shap.columns), width=360)
    ui.chart(plots.dependence(shap[source], values[source], unit=unit))


def correlations(evaluation: Evaluation) -> None:
    st.caption("Pearson's correlation, over the rows that have a target.")
    ui.chart(plots.correlation_map(summary.correlations(evaluation)))


def synthetic(evaluation: Evaluation) -> None:
    if evaluation.synthetic_quality.empty:
        text = "Switch on the paper's generators, and train again."
        with ui.empty_state("No synthetic rows were made", text, icon="science"):
            view_button("Table", "Go to the table")
        return
    tasks = ["amount", "direction"]
    task = st.radio("Made to learn the", tasks, format_func=str.capitalize, horizontal=True)
    measures, p_values = summary.synthetic_quality(evaluation, task)
    _table(measures.reset_index(), _QUALITY)
    st.caption(
        "A perfect imitation scores 1, 0, 1 and 0.5. A p-value under 0.05 means that synthetic "
        "rows can be told from real ones. Likeness is not forecasting skill."
    )
    ui.chart(plots.ks_bars(p_values))


def what_if(evaluation: Evaluation) -> None:
    st.caption(NOT_CAUSE)
    view, unit = choose_model(evaluation), evaluation.unit
    places = whatif.upcoming_rows(evaluation)
    left, right = st.columns([1, 3], gap="medium")
    with left:
        row = st.selectbox("Place", list(places), format_func=places.__getitem__)
        changes = _choose_changes(evaluation, row, view)
    with right:
        answer = whatif.what_if(evaluation, row, changes, view=view)
        ui.figures(
            {
                f"Net migration in {answer.year}": f"{answer.forecast:+{unit.fine}}",
                "80% interval": f"{answer.low:+{unit.coarse}} to {answer.high:+{unit.coarse}}",
                "From your changes": f"{answer.change:+{unit.fine}}",
            }
        )
        ui.problems(answer.notices)
        ui.chart(plots.waterfall(answer, unit))


def _choose_changes(evaluation: Evaluation, row: int, view: str) -> dict[str, float]:
    """Return the indicators that the planner changed, even beyond the training range."""
    turn = st.session_state.setdefault("levers", 0)
    changes = {}
    ranges = whatif.indicator_ranges(evaluation, row, view)
    with st.container(height=560 if len(ranges) > 6 else "content", border=True):
        for name, value, least, most in ranges.itertuples():
            known = None if math.isnan(value) else value
            moved = st.number_input(
                ui.escape(name),
                value=known,
                step=10.0 ** math.floor(math.log10((most - least) / 10 or 1)),
                format="%0.10g",
                key=f"lever-{id(evaluation)}-{row}-{name}-{turn}",
                help=f"From {least:,.10g} to {most:,.10g} in training.",
                placeholder="Unknown",
            )
            if moved is not None and moved != known:
                changes[name] = moved
    st.button(
        "Reset",
        icon=":material/replay:",
        disabled=not changes,
        on_click=lambda: st.session_state.update(levers=turn + 1),
    )
    return changes


def _board_columns(unit: TargetUnit) -> dict[str, Any]:
    error, squared = f"%{unit.fine}", f"%{unit.squared}"
    return {
        "title": ("Model", None),
        "mae": ("MAE", error),
        "mae_sd": ("Its SD", error),
        "weighted_mae": ("Weighted MAE", error),
        "mse": ("MSE", squared),
        "weighted_mse": ("Weighted MSE", squared),
        "auc": ("Sign AUC", _SHARE),
        "f1": ("Sign F1", _SHARE),
        "coverage": ("Coverage", _SHARE),
    }


def _forecast_columns(unit: TargetUnit) -> dict[str, Any]:
    signed = f"%+{unit.coarse}"
    return {
        "place": ("Place", None),
        "migration_year": ("Year of migration", "%d"),
        "forecast": ("Forecast", signed),
        "low": ("Low", signed),
        "high": ("High", signed),
        "indicators_year": ("Indicators of", "%d"),
        "model": ("Model", None),
    }


def _table(frame: pd.DataFrame, columns: dict[str, Any], **options: Any) -> None:
    config = {
        name: st.column_config.NumberColumn(label, format=form) if form else label
        for name, (label, form) in columns.items()
    }
    ui.table(frame[list(columns)].dropna(axis=1, how="all"), column_config=config, **options)
