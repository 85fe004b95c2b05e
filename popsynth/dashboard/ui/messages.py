"""Words on the screen: users' text, problems and empty states."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime

import streamlit as st

from popsynth.errors import Problem, explain

_SHOWN = 6
_MOST = 200
_GIST_LENGTH = 100
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit turns :smile:, -> and >= into symbols after parsing, so a backslash cannot stop it.
_SYMBOLS = re.compile(r"(?<=:)(?=[\w+/-]+:)|(?<=\s[-<>~])(?=[-=>]+(?:\s|$))")
_WORD_JOINER = "\u2060"
OPEN_PAGE = "open-page"
"""The key under which the session keeps the title of the page that is being drawn."""
# The page that changes a setting, or else a whole section of them.
_PAGE_OF = {
    "base": "Synthesize",
    "categories": "Controls",
    "controls": "Controls",
    "current": "Migration",
    "geography": "Controls",
    "outputs": "Results",
    "preparation": "Sample",
    "references": "Validate",
    "rules": "Synthesize",
    "sample": "Sample",
    "sample.persons_only": "Synthesize",
    "size": "Controls",
    "training": "Synthesize",
    "training.marginals": "Sample",
}


def escape(text: object) -> str:
    """Escape users' text, so that labels, captions and alerts show it unchanged."""
    line = _SYMBOLS.sub(_WORD_JOINER, " " + " ".join(str(text).split()))[1:]
    return _PUNCTUATION.sub(r"\\\g<0>", line)


def problems(found: Iterable[Problem]) -> None:
    """Errors and warnings one by one, then the notes folded together."""
    found = list(dict.fromkeys(found))
    for severity, show, icon in (("error", st.error, "error"), ("warning", st.warning, "warning")):
        same = [problem for problem in found if problem.severity == severity]
        for problem in same[:_SHOWN]:
            show(_sentence(problem), icon=f":material/{icon}:")
        if more := same[_SHOWN:]:
            _folded(f"More {severity}s ({len(more):,})", more, icon)
    if notes := [problem for problem in found if problem.severity == "note"]:
        _folded(f"What was guessed or done ({len(notes):,})", notes, "info")


def out_of_date(what: str, remedy: str) -> None:
    """The one way to say that a result was made from other inputs than the study now has."""
    st.warning(
        f"**Out of date.** {what} changed since this was made. {remedy}", icon=":material/history:"
    )


def gist(problem: Problem) -> str:
    """A problem in one line: where it is, and the start of its cause."""
    what = escape(textwrap.shorten(problem.cause, _GIST_LENGTH, placeholder=" …"))
    return f"**{escape(problem.where)}:** {what}" if problem.where else what


@contextmanager
def guard(*, stop: bool = True) -> Iterator[None]:
    """Show a failure inside the block as problems, and end the page there unless told not to."""
    try:
        yield
    except Exception as error:  # noqa: BLE001 - Streamlit's stop and rerun are not Exceptions
        problems(explain(error))
        if stop:
            st.stop()


def guarded(action: Callable[[], object]) -> Callable[[], None]:
    """Wrap a button's callback, which runs before the page and so outside its guards."""

    def act() -> None:
        try:
            action()
        except Exception as error:  # noqa: BLE001 - whatever went wrong, the planner is told
            st.toast(_sentence(explain(error)[0]), icon=":material/error:", duration="long")

    return act


@contextmanager
def empty_state(title: str, text: str, *, icon: str = "inbox") -> Iterator[None]:
    """A card that says why there is nothing to see. The block holds the way onward."""
    with st.container(border=True, horizontal_alignment="center", key=f"empty-{icon}"):
        st.subheader(f":gray[:material/{icon}:] {title}", anchor=False, text_alignment="center")
        st.markdown(text, text_alignment="center")
        with st.container(horizontal=True, horizontal_alignment="center"):
            yield


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def moment(when: datetime) -> str:
    local = when.astimezone()
    return f"{local.day} {local:%b %Y, %H:%M}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _sentence(problem: Problem) -> str:
    what = escape(f"{problem.cause} {problem.remedy} {_way_to(problem.setting)}")
    return f"**{escape(problem.where)}:** {what}" if problem.where else what


def _way_to(setting: str) -> str:
    """Where a setting is changed, unless that is here."""
    if page := _PAGE_OF.get(setting) or _PAGE_OF.get(setting.partition(".")[0]):
        return "" if page == st.session_state.get(OPEN_PAGE) else f"That is on the {page} page."
    return ""


def _folded(title: str, found: list[Problem], icon: str) -> None:
    with st.expander(title, icon=f":material/{icon}:"):
        st.markdown("\n".join(f"- {_sentence(problem)}" for problem in found[:_MOST]))
        if len(found) > _MOST:
            st.caption(f"These are the first {_MOST}.")
