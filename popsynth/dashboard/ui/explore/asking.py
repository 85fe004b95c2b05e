"""The question that a tab asks. It is in the address, so a reload or a link keeps it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import streamlit as st
from pydantic import ValidationError

from popsynth.core.labels import categories_picked, range_of
from popsynth.core.schema import NUMERIC, Attribute, Unit
from popsynth.dashboard import ui
from popsynth.dashboard.jobs import Job
from popsynth.dashboard.tasks.scenario import origin_of
from popsynth.dashboard.ui.state import numbered_runs
from popsynth.dashboard.ui.widgets import pick
from popsynth.dashboard.workspace import StoredStudy
from popsynth.errors import InputError
from popsynth.estimates import wording
from popsynth.estimates.questions import (
    first_question,
    is_same,
    on_run,
    range_label,
    with_saved,
    without_saved,
)
from popsynth.run import Run
from popsynth.study.questions import Question

_ASKED, _AGAINST, _STATE = "question", "against", "explore"
_MAX_BY = 2
_MAX_LISTED_NUMBERS = 20
_MAX_TITLE = 100


class Asking:
    """The widgets keep their keys while they make the question, and start afresh on any other."""

    def __init__(self, stored: StoredStudy, run: Run) -> None:
        self.stored, self.run, self.job = stored, run, Job.of(run)
        place = self.job.folder, st.query_params.get(_ASKED, "")
        state = st.session_state.get(_STATE)
        # Streamlit forgets a widget's value when another page is opened.
        if not state or state["place"] != place or f"count-{state['turn']}" not in st.session_state:
            turn = state["turn"] + 1 if state else 0
            state = {"place": place, "turn": turn, "start": self._opening(place[1])}
            state["asked"] = state["start"]
        st.session_state[_STATE] = self._state = state
        self._start: Question = state["start"]

    def _opening(self, address: str) -> Question:
        """The question in the address, or else the first saved one that the run can answer."""
        offered = list(self.stored.study.questions)
        with suppress(ValidationError, InputError):
            offered[:0] = [Question.model_validate_json(address)] if address else []
        for at, question in enumerate(offered):
            try:
                return on_run(question, self.run)
            except InputError as error:
                if address and at == 0:
                    st.warning("This run cannot answer that question, so another is shown.")
                    ui.problems(error.problems)
                    if question in self.stored.study.questions:
                        self._remove_button("Remove that question", question, "forget-unanswered")
        return first_question(self.run)

    def _remove_button(self, label: str, question: Question, key: str) -> None:
        forget = ui.guarded(lambda: self.stored.change(lambda own: without_saved(own, question)))
        st.button(label, key, on_click=forget, icon=":material/bookmark_remove:")

    def _key(self, *name: object) -> str:
        return "-".join(map(str, [*name, self._state["turn"]]))

    def question(self) -> tuple[Question, Run | str | None]:
        """Draw the saved questions and the widgets, and return what is asked and against what."""
        above = st.container(horizontal=True, vertical_alignment="center", key="saved")
        with st.container(border=True, gap="xsmall", key="question"):
            first, second = (st.container(horizontal=True, key=f"ask-{n}") for n in ("who", "how"))
            with first:
                count = self._count()
                who, where = self._who()
            with second:
                by = self._by(count)
                figure = self._figure(count, by)
                level = self._level()
                against = self._against()
        asked = {"count": count, "who": who, "where": where, "by": by, "level": level}
        question = Question.checked(asked | figure | {"banded": bool(by)})
        if not is_same(question, self._state["asked"]):
            st.query_params[_ASKED] = text = question.model_dump_json(exclude_defaults=True)
            self._state |= {"place": (self.job.folder, text), "asked": question}
        with above:
            return self._saved(question), against

    def _count(self) -> Unit:
        units: list[Unit] = list(dict.fromkeys(["persons", self.run.pool.unit]))
        words = {unit: unit.capitalize() for unit in units}
        return pick("Count", self._start.count, words, key=self._key("count"), width=130)

    def _who(self) -> tuple[dict[str, list[str]], str | None]:
        pool, start = self.run.pool, self._start
        names = st.multiselect(
            "Pick them by",
            pool.attributes,
            list(start.who),
            key=self._key("who"),
            placeholder="Everyone",
            wrap=True,
            help="Choose attributes, and then their categories. A person has those of the "
            "household too. A household is picked if one member meets every personal condition.",
        )
        who = {name: self._values(pool.schema[name], start.who.get(name, [])) for name in names}
        where = start.where and st.text_input("And where", start.where, key=self._key("where"))
        return {name: labels for name, labels in who.items() if labels}, where or None

    def _values(self, attribute: Attribute, labels: Sequence[str]) -> list[str]:
        name, numbers = ui.escape(attribute.name), attribute.numbers
        is_range = not labels or (len(labels) == 1 and range_of(labels[0]))
        if is_range and not attribute.is_code and np.isfinite(numbers).sum() > _MAX_LISTED_NUMBERS:
            ends = (range_of(labels[0]) if labels else None) or (-np.inf, np.inf)
            low, high = (
                st.number_input(
                    f"{name} {word}",
                    value=None if np.isinf(end) else end,
                    step=1.0,
                    format="%.15g",
                    placeholder="Any",
                    key=self._key(word, attribute.name),
                    width=115,
                )
                for word, end in zip(("from", "to"), ends, strict=True)
            )
            return [] if low is None and high is None else [range_label(low, high)]
        chosen: list[str] = st.multiselect(
            f"{name} is",
            attribute.categories,
            attribute.categories[categories_picked(attribute, labels)].tolist(),
            attribute.label_of,
            key=self._key("is", attribute.name),
            placeholder="Any",
            wrap=True,
            width=280 if max(len(attribute.label_of(c)) for c in attribute.categories) > 8 else 160,
        )
        return chosen

    def _attributes(self, count: Unit) -> list[Attribute]:
        return [own for own in self.run.pool.schema.values() if count in ("persons", own.unit)]

    def _by(self, count: Unit) -> list[str]:
        names = [own.name for own in self._attributes(count)]
        start = [name for name in self._start.by if name in names]
        return st.multiselect(
            "Split by",
            names,
            start,
            key=self._key("by", count),
            max_selections=max(_MAX_BY, len(start)),
            placeholder="Nothing",
            wrap=True,
        )

    def _figure(self, count: Unit, by: Sequence[str]) -> dict[str, Any]:
        words: dict[tuple[str | None, str | None], str] = {
            (None, None): "Number",
            ("all", None): f"Share of all {count}",
        }
        if by:
            words["picked", None] = "Share of those picked"
            words["group", None] = "Share of their own group"
        numeric = [own.name for own in self._attributes(count) if own.type in NUMERIC]
        words |= {(None, name): f"Mean {name}" for name in numeric}
        # The choices follow the other widgets, and the last one stays while it is among them.
        last = self._state["asked"].share, self._state["asked"].mean
        key = self._key("figure", count, bool(by))
        share, mean = pick("Figure", last if last in words else (None, None), words, key=key)
        return {"share": share, "mean": mean}

    def _level(self) -> str | None:
        levels, whole = self.run.geography.levels, {None: wording.WHOLE_AREA}
        if not levels:
            return None
        return pick("For each", self._start.level, whole, levels[::-1], key=self._key("level"))

    def _against(self) -> Run | str | None:
        """A scenario starts against its base."""
        runs = {job.id: (job, title) for job, title in numbered_runs(self.stored).items()}
        years = [year for year in self.run.geography.by_year() if year]
        words = {"": "Nothing"} | {year: f"The year {year}" for year in years}
        words |= {key: f"Run {title}" for key, (_, title) in runs.items() if key != self.job.id}
        if len(words) == 1:
            return None
        origin = origin_of(self.job)
        usual = origin.id if origin and origin.id in words else ""
        of_run, _, now = st.query_params.get(_AGAINST, "").partition(" ")
        now = now if of_run == self.job.id and now in words else usual
        chosen = pick("Change from", now, words, key=self._key("against", self.job.id, len(words)))
        if chosen != now:
            st.query_params[_AGAINST] = f"{self.job.id} {chosen}"
        return ui.open_run(runs[chosen][0]) if chosen in runs else chosen or None

    def _saved(self, question: Question) -> Question:
        """The study's questions, to open with a click. Returns this one with any title it has."""
        stored, saved = self.stored, self.stored.study.questions
        now = next((at for at, own in enumerate(saved) if self._is_shown(own, question)), None)
        key = self._key("saved", now, hash(repr(saved)))

        def open_saved() -> None:
            if (at := st.session_state.pop(key, now)) is not None:
                st.query_params[_ASKED] = saved[at].model_dump_json(exclude_defaults=True)
                self._state["place"] = None

        if saved:
            st.container().pills(
                "Saved questions",
                range(len(saved)),
                default=now,
                format_func=lambda at: ui.escape(wording.title(saved[at], self.run.pool)),
                key=key,
                on_change=open_saved,
                label_visibility="collapsed",
            )
        else:
            st.caption("Saved questions are listed here, and go into the report.", width="stretch")
        if now is not None:
            self._remove_button("Remove", saved[now], f"forget-{key}")
            return question.model_copy(update={"title": saved[now].title})
        with (
            st.popover("Save", icon=":material/bookmark_add:", key=f"save-{key}"),
            st.form(f"title-{hash(repr(question))}", border=False),
        ):
            usual = wording.title(question, self.run.pool)
            title = st.text_input("Title", max_chars=_MAX_TITLE, placeholder=usual).strip()
            if st.form_submit_button("Save the question", type="primary"):
                titled = question.model_copy(update={"title": title or None})
                stored.change(lambda study: with_saved(study, titled))
                st.rerun()
        return question

    def _is_shown(self, saved: Question, question: Question) -> bool:
        with suppress(InputError):
            return is_same(on_run(saved, self.run), on_run(question, self.run))
        return False
