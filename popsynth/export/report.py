"""A run's report: one HTML file that opens offline, prints, and holds no sample rows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import plotly.graph_objects as go
import plotly.io
import tomli_w
from plotly.offline import get_plotlyjs

from popsynth.errors import InputError, Problem, collecting, raise_errors
from popsynth.estimates import ask, wording
from popsynth.estimates.answers import Against, Answer, answer
from popsynth.estimates.views import View
from popsynth.export.answer_files import passed_on
from popsynth.files import ASSETS, write_whole
from popsynth.generators.methods import method_named
from popsynth.generators.recommend import privacy_note
from popsynth.inputs.zone_shapes import zone_shapes
from popsynth.plots import agreement, theme
from popsynth.plots import estimates as answer_plots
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
_MAX_ROWS, _MAX_ANSWER_ROWS = 10, 25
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
    """Return the report. `now` is the study today, whose name and shapes may be newer.

    `risk` is what was measured, or why nothing was. `changes` says how shared files were coarsened.
    """
    if references or validation.run.is_confidential:
        validation = for_others(validation)
    run, record = validation.run, screened_record(validation.run)
    now = now or run.study
    outside, unusable = validation.usable(references)
    judged = screened_verdict(run, verdict(validation, outside, unusable), is_brief=bool(changes))
    by_year = years.by_year(validation, references)
    yearly = {comparison.reference.title for comparison in by_year.values()}
    # Whatever names a category would give back the detail that coarsening took away.
    in_detail = not changes
    sections = [*_scenario(run), *question_sections(run, now)] if in_detail else []
    sections += [_fit(run)] if run.has_controls else []
    sections += [_against(own, in_detail) for own in outside if own.reference.title not in yearly]
    sections += [_years(by_year)] if by_year else []
    sections += [_against(validation.against("sample"), in_detail)] if run.has_controls else []
    sections += [_fairness(validation)] if run.has_controls and in_detail else []
    sections += [_risk(run, risk, changes)] if risk or run.is_confidential else []
    if in_detail and run.has_population and now.geography.shapes:
        with collecting(unusable):
            sections.append(_maps(now.geography.shapes, run, outside))
    if run.is_confidential:
        screen = Screen.of(run).problems
        sections = [own._replace(problems=screen(own.problems)) for own in sections]
        unusable = screen(unusable)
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
        settings=tomli_w.dumps(_without_unset(record.settings | {"name": now.name})),
        plotly=get_plotlyjs(),
    )


def risk_html(
    run: Run,
    risk: Risk | Problem,
    changes: Sequence[str] = (),
    files: Mapping[str, str] = {},
    name: str = "",
) -> str:
    """Return the risk sheet, a page to sign. `files` has the digests of the files it covers."""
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
        grade = {"none": "Good", "some": "Fair"}.get(risk.finding, "Poor")
        blocks.append(
            Topic("Each measure, beside what chance gives", in_tenths(risk.table()), risk.aids)
        )
        if run.study.scenarios or run.study.repopulate:
            notes.append("It was made again by the same method, without any scenario or base run.")
    else:
        finding = COPIES if run.copies_records and run.has_survey else "It was not measured."
        lead = risk.cause if risk else "Measure it before passing the population on."
        grade = "Poor" if run.copies_records else "Fair"
    said = [Problem(note, severity="note") for note in notes]
    return ReportSection("Disclosure risk", lead, blocks, said, (grade, finding))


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


def question_sections(run: Run, now: Study) -> Iterator[ReportSection]:
    """Answer the saved questions of `now`, the study as it is today.

    A scenario answers each twice: for itself, and as the change from its base.
    """
    for number, question in enumerate(now.questions, 1):
        try:
            found = ask(run, question, None, now.references)
            yield _answered(found, now)
            if found.prepared.change:
                base = Against(found.prepared.before)
                yield _answered(answer(found.prepared, question, base), now)
        except InputError as error:
            problems = [replace(own, severity="warning") for own in error.problems]
            if run.is_confidential:
                problems = Screen.of(run).problems(problems)
            title = question.title or f"Question {number}"
            yield ReportSection(title, "This run cannot answer it.", [], problems)


def _answered(found: Answer, now: Study) -> ReportSection:
    help_texts = {"Intervals": " ".join(wording.notes(found))}
    if found.has_intervals and found.against:
        help_texts["Beyond doubt"] = wording.BEYOND_DOUBT
    elif found.has_intervals:
        help_texts["Too unsure"] = wording.TOO_UNSURE
    asked, (found, withheld) = found.question, passed_on(found)
    kept = found.table["estimate"].notna().to_numpy()
    found = replace(found, table=found.table[kept], records=found.records[kept])
    title = wording.title(found.question, found.prepared.run.pool)
    title += ": the change from the base" if found.against else ""
    if found.table.empty:
        return ReportSection(title, withheld or View(found).sentence(), [])
    view = View.first(found)
    blocks: list[Topic | Plot] = []
    if len(view.rows) > 1:
        blocks += _answer_plots(view, now.geography.shapes)
    table = wording.readable(found)
    heading = (
        "The figures"
        if len(table) <= _MAX_ANSWER_ROWS
        else f"The first {_MAX_ANSWER_ROWS} of {len(table):,}"
    )
    blocks.append(Topic(heading, table.head(_MAX_ANSWER_ROWS), help_texts))
    # A total beside its other parts would give away a part that is left out.
    sentence = view.sentence(overall=not withheld and found.question == asked)
    lead = f"{view.heading()}. {sentence} {withheld}".strip()
    return ReportSection(title, lead, blocks)


def _answer_plots(view: View, path: Path | None) -> Iterator[Plot]:
    found = view.whole
    if path and (level := found.question.level):
        # The report's own maps say what is wrong with the shapes.
        with suppress(InputError):
            if shapes := answer_plots.level_shapes(path, found.prepared.run.geography, level):
                what = "has no clear change" if found.against else "is too unsure to use"
                help_texts = {"Hatching": f"A hatched zone {what}, and a grey one has no figure."}
                yield Plot(f"By {level}", answer_plots.answer_map(view, shapes), help_texts)
    most, count = answer_plots.MAX_RANKED, len(view.rows)
    heading = f"The top {most} of {count:,}" if count > most else "Ranked"
    yield Plot(heading, answer_plots.ranked_chart(view), {})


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
    yield Plot("Frequencies of 2-way cells", _sized(agreement.joint_scatter(cells)), {})
    how = aids("Bland-Altman", *(["Thinning"] if len(cells.cells) > MAX_POINTS else []))
    yield Plot("Bland-Altman", _sized(agreement.bland_altman(cells)), how)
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
        blocks.append(Plot(f"Control error{when}", _sized(figure), {}))
        if zoned:
            name = zoned.uncontrolled_first[0]
            errors = zone_fit.reference_errors(zoned, shapes, name, inside)
            figure = zone_map(shapes, errors, "In the wrong category (%)")
            blocks.append(
                Plot(f"{name} against “{zoned.reference.title}”{when}", _sized(figure), {})
            )
    lead = f"By {shapes.level}. Grey means that there is no figure."
    return ReportSection("Maps", lead, blocks, shapes.problems)


def _sized(figure: go.Figure) -> go.Figure:
    return figure.update_layout(height=_PLOT_HEIGHT)


def _drawn(figure: go.Figure) -> str:
    """Return the figure's HTML. It needs no escaping, as plotly escapes < in its JSON."""
    return str(plotly.io.to_html(figure, theme.CONFIG, include_plotlyjs=False, full_html=False))


def _without_unset(settings: Any) -> Any:
    """Settings without those that are unset, which TOML cannot spell."""
    if isinstance(settings, list):
        return [_without_unset(each) for each in settings]
    if not isinstance(settings, dict):
        return settings
    stated = {key: _without_unset(value) for key, value in settings.items()}
    return {key: value for key, value in stated.items() if value not in (None, {}, [])}
