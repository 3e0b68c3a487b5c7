"""Filters and pagers, which keep their values in the address."""

import math
from collections.abc import Sequence
from typing import Any, Final, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

T = TypeVar("T")
PAGE = "page"
IN_ADDRESS: Final = "query-params"
"""Binds a widget to the parameter named by its key, so that its value outlives a reload, Back and sharing."""


def as_filter(key: str) -> dict[str, Any]:
    """The arguments for a bound widget that narrows a list, and so turns it back to its first page."""

    def turn_back() -> None:
        if st.session_state.get(PAGE, 1) != 1:
            # Streamlit rewrites the address from a copy that may lack this change, unless it is set again.
            st.session_state.update({key: st.session_state[key], PAGE: 1})

    return {"key": key, "bind": IN_ADDRESS, "on_change": turn_back}


def one_of(prompt: str, options: Sequence[str], **more: Any) -> str | None:
    """A choice that may be left unmade. Streamlit shows the options as plain text."""
    return st.selectbox(prompt, options, None, placeholder=prompt, label_visibility="collapsed", **more)


def one_page(items: Sequence[T], size: int, key: str) -> Sequence[T]:
    pages = max(1, math.ceil(len(items) / size))
    page = hidden_unless(pages > 1, key).pagination(pages, key=key, bind=IN_ADDRESS)
    return items[(page - 1) * size : page * size]


def hidden_unless(is_shown: bool, key: str) -> DeltaGenerator:
    """For bound widgets. To remove one, Streamlit rewrites the address, and can lose the last change."""
    return st.container(key=f"{'shown' if is_shown else 'hidden'}_{key}")
