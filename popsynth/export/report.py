"""A run's report: one HTML file that opens offline, prints, and holds no sample rows."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import plotly.graph_objects as go
import plotly.io
import tomli_w
from plotly.offline import get_plotlyjs

from popsynth.errors import Problem, collecting, raise_errors
from popsynth.export.report_questions import question_sections
from popsynth.files import ASSETS, write_whole
from popsynth.generators.methods import method_named
from popsynth.generators.recommend import privacy_note
from popsynth.inputs.zone_shapes import zone_shapes
from popsynth.plots import agreement, theme
from popsynth.plots.fairness import MAX_GROUPS, ratio_intervals
from popsynth.plots.zone_map import zone_map
from popsynth.progress import Progress
from popsynth.run import Run
from popsynth.run.record import REPORT_FILE
from popsynth.scenarios.result import tables_of
from popsynth.sharing.figures import (
    can_show_zones,
    for_others,
    screened_cells,
    screened_groups,
    screened_shares,
    screened_verdict,
)
from popsynth.sharing.risk import measure_risk, risk_or_reason
from popsynth.sharing.screening import Screen, screened_record
from popsynth.study import Study
from popsynth.study.references import ReferenceSettings
from popsynth.validation import Validation, overview, scores, years, zone_fit
from popsynth.validation.cells import MAX_POINTS, joint_cells
from popsynth.validation.comparison import Comparison
from popsynth.validation.disclosure.risk import COPIES, NO_GUARANTEE, Risk, in_tenths
from popsynth.validation.overview import Topic
from popsynth.validation.verdict import verdict
from popsynth.validation.wording import aids, as_text

_MAX_BAR_CHARTS = 6
_MAX_ROWS = 10
_MAX_IN_HEAT_MAP = 20
# In pixels. Two plots or three bar charts fill a printed page.
_PLOT_HEIGHT = 380
_BARS_HEIGHT = 260


class Plot(NamedTuple):
    heading: str
    figure: go.Figure
    aids: dict[str, str]


class ReportSection(NamedTuple):
    title: str
    lead: str
    blocks: list[Topic | Plot]
    problems: Sequence[Problem] = ()
    finding: tuple[str, str] | None = None
    """A grade, which colours it, and the sentence that the section starts with."""


def write_report(
    run: Run,
    references: Sequence[ReferenceSettings] = (),
    *,
    risk: bool | None = None,
    progress: Progress | None = None,
) -> Path:
    """Write report.html into the run's folder, against its study's references and these.

    `risk` says whether to measure disclosure, as is done by default for a confidential sample.
    That makes the population again, and trains a model the first time.
    """
    run.require_sample()
    # The owner is told in full what is wrong with a reference.
    validation = Validation(run)
    raise_errors(validation.usable(references)[1])
    found = None
    if run.is_confidential if risk is None else risk:
        found = risk_or_reason(lambda: measure_risk(run, progress=progress))
    html = report_html(validation, [*run.study.references, *references], risk=found)
    write_whole(run.folder / REPORT_FILE, html)
    return run.folder / REPORT_FILE


def report_html(
    validation: Validation,
    references: Sequence[ReferenceSettings],
    now: Study | None = None,
    *,
    risk: Risk | Problem | None = None,
    changes: Sequence[str] = (),
) -> str:
    """`now` is the study as it is today. Its name and shapes may be newer than the run.

    `risk` is what was measured, or why nothing was, and `changes` how shared files were coarsened.
    """
    if references or validation.run.is_confidential:
        validation = for_others(validation)
    run, record = validation.run, screened_record(validation.run)
    now = now or run.study
    outside, unusable = validation.usable(references)
    judged = screened_verdict(run, verdict(validation, outside, unusable), is_brief=bool(changes))
    by_year = years.by_year(validation, references)
    yearly = {comparison.reference.title for comparison in by_year.values()}
    is_made = run.has_controls
    # Whatever names a category would give back the detail that coarsening took away.
    in_detail = not changes
    sections = [*_scenario(run), *_questions(run, now)] if in_detail else []
    sections += [_fit(run)] if is_made else []
    sections += [_against(own, in_detail) for own in outside if own.reference.title not in yearly]
    sections += [_years(by_year)] if by_year else []
    sections += [_against(validation.against("sample"), in_detail)] if is_made else []
    sections += [_fairness(validation)] if is_made and in_detail else []
    sections += [_risk(run, risk, changes)] if risk or run.is_confidential else []
    if in_detail and run.has_population and now.geography.shapes:
        with collecting(unusable):
            sections.append(_maps(now.geography.shapes, run, outside))
    if run.is_confidential:
        screen = Screen.of(run).problems
        sections = [own._replace(problems=screen(own.problems)) for own in sections]
        unusable = screen(unusable)
    settings = record.settings | {"name": now.name}
    if unusable or any(own.reference.is_confidential for own in outside):
        settings.pop("references", None)  # They may name a survey's rare categories.
    method = method_named(run.record.method)
    return _template("report").render(
        run=run,
        record=record,
        changes=changes,
        name=now.name,
        method=method,
        verdict=judged,
        sections=sections,
        unusable=unusable,
        has_outside=bool(outside),
        privacy=privacy_note(method) if run.study.sample.persons else "",
        settings=tomli_w.dumps(_stated(settings)),
        plotly=get_plotlyjs(),
    )


def risk_html(
    run: Run,
    risk: Risk | Problem,
    changes: Sequence[str] = (),
    files: Mapping[str, str] = {},
    name: str = "",
) -> str:
    """The risk sheet: a page to print and sign. `files` are the digests of those that it is for."""
    return _template("risk").render(
        run=run,
        record=run.record,
        name=name or run.study.name,
        method=method_named(run.record.method),
        sections=[_risk(run, risk, changes)],
        files=files,
    )


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"as_text": as_text, "drawn": _drawn}
    return environment.get_template(f"{name}.html.jinja")


def _risk(run: Run, risk: Risk | Problem | None, changes: Sequence[str]) -> ReportSection:
    notes = [*changes]
    if run.has_survey and not run.is_confidential:
        notes.append("The survey is public or simulated, so nothing in it is secret.")
    blocks: list[Topic | Plot] = []
    if isinstance(risk, Risk):
        finding, lead = risk.headline, f"{risk.method} {NO_GUARANTEE}"
        blocks.append(
            Topic("Each measure, beside what chance gives", in_tenths(risk.table()), risk.aids)
        )
        if run.study.scenarios or run.study.repopulate:
            notes.append("It was made again by the same method, without any scenario or base run.")
    else:
        finding = COPIES if run.copies_records and run.has_survey else "It was not measured."
        lead = risk.cause if risk else "Measure it before passing the population on."
    said = [Problem(note, severity="note") for note in notes]
    return ReportSection("Disclosure risk", lead, blocks, said, (_colour(run, risk), finding))


def _colour(run: Run, risk: Risk | Problem | None) -> str:
    if isinstance(risk, Risk):
        return {"none": "Good", "some": "Fair"}.get(risk.finding, "Poor")
    return "Poor" if run.copies_records else "Fair"


def _scenario(run: Run) -> Iterator[ReportSection]:
    if tables := tables_of(run):
        for name, table in tables.items():
            if run.is_confidential and "Category" in table:
                tables[name] = Screen.of(run).rows(table, "Attribute", "Category")
            elif run.is_confidential and "Lever" in table:
                tables[name] = table.assign(Lever=table["Lever"].map(Screen.of(run).lever))
        lead = "It departs from the sample and the references on purpose."
        topics: list[Topic | Plot] = [Topic(name, table, {}) for name, table in tables.items()]
        yield ReportSection(f"Scenario: {run.study.scenarios[-1].name}", lead, topics)


def _questions(run: Run, now: Study) -> Iterator[ReportSection]:
    for title, lead, blocks, problems in question_sections(run, now):
        shown = [own if isinstance(own, Topic) else Plot(*own) for own in blocks]
        yield ReportSection(title, lead, shown, problems)


def _fit(run: Run) -> ReportSection:
    blocks: list[Topic | Plot] = [
        Topic("By table", zone_fit.table_fit(run), aids("Absolute error"))
    ]
    if len(reasons := zone_fit.reasons_for_misses(run)):
        blocks.append(Topic("Why targets were missed", reasons, {}))
    if run.has_population and len(missed := zone_fit.zone_fit(run).query("RSSZ > 0")):
        worst = missed.nlargest(_MAX_ROWS, "RSSZ")
        blocks.append(Topic("The zones that fit worst", worst, aids("RSSZ")))
    return ReportSection("Fit to the controls", "The run's fit.csv lists every target.", blocks)


def _against(comparison: Comparison, with_plots: bool) -> ReportSection:
    blocks = [*overview.topics(comparison), *(_plots(comparison) if with_plots else ())]
    reference, lead = comparison.reference, overview.statement(comparison)
    if reference.is_own_sample:
        lead += " Changes that the controls ask for count as error here, but not in the verdict."
    return ReportSection(f"Against “{reference.title}”", lead, blocks, reference.problems)


def _plots(comparison: Comparison) -> Iterator[Topic | Plot]:
    if can_show_zones(comparison):
        counts = comparison.by_zone(comparison.uncontrolled_first[0])
        yield Plot("Counts by zone", agreement.zone_scatter(counts), {})
    for name in scores.attribute_scores(comparison).nsmallest(_MAX_BAR_CHARTS, "TVC")["Attribute"]:
        bars = agreement.share_bars(screened_shares(comparison, name), name)
        yield Plot(f"Shares of {name}", bars.update_layout(height=_BARS_HEIGHT, xaxis_title=""), {})
    if len(comparison.attributes) == 1:
        return
    # Nothing finer than two-way cells, which cannot be joined back into anyone's record.
    cells = screened_cells(joint_cells(comparison, 2))
    if not len(cells.cells):
        return
    yield Plot("Frequencies of 2-way cells", _fitted(agreement.joint_scatter(cells)), {})
    how = aids("Bland-Altman", *(["Thinning"] if len(cells.cells) > MAX_POINTS else []))
    yield Plot("Bland-Altman", _fitted(agreement.bland_altman(cells)), how)
    if len(outliers := cells.outliers()):
        yield Topic("The largest outliers", outliers.head(_MAX_ROWS), {})
    errors = scores.pair_errors(comparison)
    worst = errors.index.isin(errors.max().nlargest(_MAX_IN_HEAT_MAP).index)
    heat = agreement.pair_heat_map(errors.loc[worst, worst])
    among = "" if worst.all() else f", among the {_MAX_IN_HEAT_MAP} weakest attributes"
    yield Plot(f"Which pairs were kept worst{among}", heat, aids("Pairs"))


def _years(by_year: dict[str, Comparison]) -> ReportSection:
    blocks: list[Topic | Plot] = [
        Topic("All attributes together", years.year_joints(by_year), aids("SRMSE")),
        Topic("Each attribute", years.year_attributes(by_year), aids("TVC", "Adherence")),
    ]
    problems = [problem for each in by_year.values() for problem in each.reference.problems]
    lead = "Each target year is compared with the later survey of that year."
    return ReportSection("Target years", lead, blocks, list(dict.fromkeys(problems)))


def _fairness(validation: Validation) -> ReportSection:
    groups = validation.fairness().groups
    topic = overview.small_groups(groups)
    listed = screened_groups(groups).head(min(max(groups.flagged, _MAX_ROWS), MAX_GROUPS))
    blocks: list[Topic | Plot] = [Topic(topic.heading, listed, aids("Ratio", "Flags"))]
    if len(listed):
        blocks.append(Plot("Ratios and their intervals", ratio_intervals(listed), {}))
    lead = (
        "Small groups are compared with the weighted original sample. Flagged groups come first, "
        "then the single categories that are furthest from their share."
    )
    return ReportSection("Fairness", lead, blocks)


def _maps(path: Path, run: Run, outside: Sequence[Comparison]) -> ReportSection:
    shapes = zone_shapes(path, run.geography)
    zoned = next((each for each in outside if can_show_zones(each)), None)
    blocks: list[Topic | Plot] = []
    for year, inside in run.geography.by_year().items():
        when, errors = year and f" in {year}", zone_fit.control_errors(run, shapes, inside)
        figure = zone_map(shapes, errors, "Absolute error")
        blocks.append(Plot(f"Control error{when}", _fitted(figure), {}))
        if zoned:
            name = zoned.uncontrolled_first[0]
            errors = zone_fit.reference_errors(zoned, shapes, name, inside)
            figure = zone_map(shapes, errors, "In the wrong category (%)")
            blocks.append(
                Plot(f"{name} against “{zoned.reference.title}”{when}", _fitted(figure), {})
            )
    lead = f"By {shapes.level}. Grey means that there is no figure."
    return ReportSection("Maps", lead, blocks, shapes.problems)


def _fitted(figure: go.Figure) -> go.Figure:
    return figure.update_layout(height=_PLOT_HEIGHT)


def _drawn(figure: go.Figure) -> str:
    """Safe as it stands: plotly writes < as an escape in the figure's JSON."""
    return str(plotly.io.to_html(figure, theme.CONFIG, include_plotlyjs=False, full_html=False))


def _stated(settings: Any) -> Any:
    """Settings without those that are unset, which TOML cannot spell."""
    if isinstance(settings, list):
        return [_stated(each) for each in settings]
    if not isinstance(settings, dict):
        return settings
    stated = {key: _stated(value) for key, value in settings.items()}
    return {key: value for key, value in stated.items() if value not in (None, {}, [])}
