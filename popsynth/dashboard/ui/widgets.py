"""Uploads, choices, downloads, figures and tables, the same on every page."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

import pandas as pd
import streamlit as st

from popsynth.core.geography import Geography
from popsynth.core.names import free_name
from popsynth.dashboard.ui.messages import escape, guard, guarded
from popsynth.dashboard.ui.state import open_study
from popsynth.dashboard.workspace import StoredStudy, holds, safe_name
from popsynth.errors import listing
from popsynth.plots.theme import CONFIG

Option = TypeVar("Option")
GUESS = "Work it out"
_MAX_NAME_LENGTH = 100
_RECENT = 6


def key_of(stored: StoredStudy, saved: object) -> str:
    """A key for widgets that show `saved`, which changes with it.

    Under a fixed key a widget keeps its old value, and would save that over another tab's change.
    """
    return f"{stored.id}-{hash(repr(saved))}"


def pick(
    label: str,
    now: Option,
    words: Mapping[Any, str],
    names: Iterable[Option] = (),
    **options: Any,
) -> Option:
    """A select box that starts at `now`. It offers `words`' keys by their words, then `names`."""
    # In a tuple, because Streamlit takes a bare None for no choice at all.
    choices = [(choice,) for choice in dict.fromkeys([*words, *names, now])]
    (chosen,) = st.selectbox(
        label, choices, choices.index((now,)), lambda c: words.get(c[0], str(c[0])), **options
    )
    return cast(Option, chosen)


def pick_in_address(
    label: str, parameter: str, now: str, words: Mapping[str, str], **options: Any
) -> None:
    """A select box whose choice goes into the address, so that a reload keeps it."""
    key = f"{parameter}-{now}-{hash(tuple(words.items()))}"

    def keep() -> None:
        # A second event for the same choice finds it gone.
        for chosen in st.session_state.pop(key, None) or ():
            st.query_params[parameter] = chosen

    pick(label, now, words, key=key, on_change=keep, **options)


def choose_year(geography: Geography, key: str = "year") -> str:
    """One of several target years, which are never added together. A lone year is ""."""
    years = list(geography.by_year())
    if len(years) == 1:
        return years[0]
    key = "-".join([key, *years])
    return st.segmented_control(
        "Year", years, default=years[-1], required=True, key=key, label_visibility="collapsed"
    )


def recent(items: Sequence[Option], draw: Callable[[Option], object]) -> None:
    """Draw the first few, and the others on request."""
    for item in items[:_RECENT]:
        draw(item)
    if (older := items[_RECENT:]) and st.toggle(f"Show {len(older):,} older"):
        for item in older:
            draw(item)


def upload(
    label: str,
    use: Callable[[StoredStudy, list[Path]], object],
    *,
    key: str,
    multiple: bool = False,
    types: Sequence[str] | None = None,
    hint: str | None = None,
    taken: Sequence[Path] = (),
) -> None:
    """A drop zone. Files are stored in the open study, or a new one, and handed to `use`.

    It is then emptied and the page reruns, so the page lists what the study holds. A file with the
    name of one that is `taken` waits for the planner to say whether it replaces that one.
    """
    turn = st.session_state.setdefault(f"turn-{key}", 0)
    with st.container(key=f"upload-{key}"):
        dropped: Any = st.file_uploader(label, types, multiple, f"{key}-{turn}", hint)
    if not dropped:
        return
    files = dropped if multiple else [dropped]
    with guard(stop=False):
        names = [safe_name(file.name) for file in files]
        held = {path.name: path for path in taken}
        if again := [
            name
            for name, file in zip(names, files, strict=True)
            if name in held and not holds(held[name], file.getvalue())
        ]:
            st.markdown(f"The study has another {escape(listing(again))} already.")
            with st.container(horizontal=True):
                replaces = st.button("Replace it", f"replace-{key}-{turn}", type="primary")
                keeps = st.button("Keep both", f"both-{key}-{turn}")
            if not (replaces or keeps):
                return
            if keeps:
                free = {name: free_name(name, held.__contains__, of_file=True) for name in again}
                names = [free.get(name, name) for name in names]
        stored = open_study()
        with stored.receiving():
            pairs = zip(names, files, strict=True)
            use(stored, [stored.add_file(name, file.getvalue()) for name, file in pairs])
        st.session_state[f"turn-{key}"] += 1
        st.rerun()


def file_card(
    label: str, path: Path, remove: Callable[[], object], *, key: str, note: str = ""
) -> None:
    """What takes the place of an `upload` once it has its file."""
    st.markdown(f":small[{label}]")
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        name = f":primary[:material/description:] **{escape(path.name)}**"
        st.markdown(f"{name}  \n:gray[:small[{note}]]" if note else name, width="stretch")
        icon = ":material/close:"
        st.button("Remove", f"remove-{key}", on_click=guarded(remove), type="tertiary", icon=icon)


def download(label: str, make: Callable[[], bytes | str], name: str, **options: Any) -> None:
    """A download button whose file is made only when it is clicked."""
    options = {"icon": ":material/download:", "on_click": "ignore"} | options
    st.download_button(label, make, safe_name(re.sub(r"[/\\]", "-", name)), **options)


def chart(figure: Any, *, key: str | None = None) -> None:
    st.plotly_chart(figure, key=key, config=CONFIG)


def table(frame: pd.DataFrame, **options: Any) -> None:
    # A categorical would be sent with every category, and drawn as coloured tags.
    text = dict.fromkeys(frame.select_dtypes("category").columns, object)
    options.setdefault("hide_index", True)
    st.dataframe(frame.astype(text), placeholder="", **options)


def rename_button(name: str, rename: Callable[[str], object], *, key: str) -> None:
    # A key that follows the name closes the popover once the name has changed.
    with (
        st.popover("Rename", type="tertiary", key=f"rename-{key}-{name}"),
        st.form(f"name-{key}", border=False),
    ):
        new = st.text_input("New name", name, max_chars=_MAX_NAME_LENGTH).strip()
        if st.form_submit_button("Save the name", type="primary") and new:
            with guard():
                rename(new)
            st.rerun()


def delete_button(question: str, delete: Callable[[], object], *, key: str) -> None:
    with st.popover("Delete", type="tertiary", key=f"delete-{key}"):
        st.markdown(f"{question} This cannot be undone.")
        if st.button("Yes, delete", f"confirm-{key}", type="primary"):
            with guard():
                delete()
            st.rerun()


def figures(values: Mapping[str, str]) -> None:
    """Headline numbers in a row of cards."""
    with st.container(horizontal=True):
        for label, value in values.items():
            st.metric(label, value, border=True, height="stretch")
