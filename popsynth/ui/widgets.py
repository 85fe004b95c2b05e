"""Uploads, downloads, figures and tables, the same on every page."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from popsynth.plots.theme import CONFIG
from popsynth.ui.messages import guard
from popsynth.ui.state import open_study
from popsynth.workspace import StoredStudy, safe_name


def upload(
    label: str,
    use: Callable[[StoredStudy, list[Path]], object],
    *,
    key: str,
    multiple: bool = False,
    types: Sequence[str] | None = None,
    hint: str | None = None,
) -> None:
    """A drop zone. Files are stored in the open study, or a new one, and handed to `use`.

    It is then emptied and the page reruns, so the page lists what the study holds.
    """
    turn = st.session_state.setdefault(f"turn-{key}", 0)
    with st.container(key=f"upload-{key}"):
        dropped = st.file_uploader(label, types, multiple, f"{key}-{turn}", hint)  # type: ignore[call-overload]
    if not dropped:
        return
    with guard(stop=False):
        stored = open_study()
        files = dropped if multiple else [dropped]
        use(stored, [stored.add_file(file.name, file.getvalue()) for file in files])
        st.session_state[f"turn-{key}"] += 1
        st.rerun()


def download(label: str, make: Callable[[], bytes | str], name: str, **options: Any) -> None:
    """A download button whose file is made only when it is clicked."""
    options = {"icon": ":material/download:", "on_click": "ignore"} | options
    st.download_button(label, make, safe_name(name), **options)


def chart(figure: Any, *, key: str | None = None) -> None:
    st.plotly_chart(figure, key=key, config=CONFIG)


def table(frame: pd.DataFrame, **options: Any) -> None:
    # A categorical would be sent with every category, and drawn as coloured tags.
    text = dict.fromkeys(frame.select_dtypes("category").columns, object)
    st.dataframe(frame.astype(text), **{"hide_index": True, "placeholder": ""} | options)
