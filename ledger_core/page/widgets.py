"""Filters and pagers, which keep their values in the address.

Streamlit drops in silence a value that its widget cannot take. These keep it, or say what became of it.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Final, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ledger_core.page.drawing import asset, draw

T = TypeVar("T")
PAGE = "page"
IN_ADDRESS: Final = "query-params"
"""Binds a widget to the parameter named by its key, so that its value outlives a reload, Back and sharing."""
_UNUSABLE = "unusable_values"


def top_of_list(page_key: str, filters: Sequence[str] = ()) -> bool:
    """The place that a link with a page or a filter opens at, as does the lower pager. True if either did."""
    is_in_address = any(key in st.query_params for key in (page_key, *filters))
    visits: int = st.session_state.setdefault(f"visits_{page_key}", int(is_in_address))
    scroll = st.components.v2.component("scroll_here", js=asset("scroll.js"))
    scroll(key=f"top_of_{page_key}", data={"list": page_key, "visits": visits})
    return visits > 0


def as_filter(key: str) -> dict[str, Any]:
    """The arguments for a bound widget that narrows a list, and so turns it back to its first page."""

    def turn_back() -> None:
        _forget_unusable()
        if st.session_state.get(PAGE, 1) != 1:
            # Streamlit rewrites the address from a copy that may lack this change, unless it is set again.
            st.session_state.update({key: st.session_state[key], PAGE: 1})

    return {"key": key, "bind": IN_ADDRESS, "on_change": turn_back}


def one_of(key: str, options: Sequence[str]) -> str | None:
    """A filter that may be left unset. A value that is no option, or is one no longer, still applies."""
    extra = dict.fromkeys((st.query_params.get(key), st.session_state.get(key)))
    options = [*options, *(each for each in extra if each and each not in options)]
    prompt = f"Any {key}"
    return hidden_unless(bool(options), key).selectbox(
        prompt, options, None, placeholder=prompt, label_visibility="collapsed", **as_filter(key)
    )


def switch(label: str, key: str) -> bool:
    """A filter that is on or off."""
    unusable = _unusable(key, ("true", "false"))
    is_on = st.toggle(label, **as_filter(key))
    if unusable:
        draw("parts.notice", f"{key}={unusable} is not applied", "It takes true or false.")
    return is_on


@contextmanager
def one_page(items: Sequence[T], size: int, key: str) -> Iterator[Sequence[T]]:
    """Draw the items inside it, between its two pagers."""
    pages, lower = max(1, math.ceil(len(items) / size)), f"lower_{key}"

    def turn() -> None:
        _forget_unusable()
        st.session_state[key] = st.session_state[lower]
        st.session_state[f"visits_{key}"] += 1

    unusable = _unusable(key, [str(number) for number in range(1, pages + 1)])
    with hidden_unless(pages > 1 or bool(unusable), key):
        page = st.pagination(pages, key=key, bind=IN_ADDRESS, on_change=_forget_unusable)
        if unusable:
            draw("parts.notice", f"This list has no page {unusable}", f"Here is page {page} of {pages:,}.")
    with st.container(gap=None):
        yield items[(page - 1) * size : page * size]
    st.session_state[lower] = page
    hidden_unless(pages > 1, lower).pagination(pages, key=lower, on_change=turn)


def hidden_unless(is_shown: bool, key: str) -> DeltaGenerator:
    """For bound widgets. To remove one, Streamlit rewrites the address, and can lose the last change."""
    return st.container(key=f"{'shown' if is_shown else 'hidden'}_{key}")


def _unusable(key: str, usable: Sequence[str]) -> str | None:
    """What was asked of a widget that is about to drop it. It is remembered until the reader next chooses."""
    remembered: dict[str, str] = st.session_state.setdefault(_UNUSABLE, {})
    wanted = st.session_state.get(key, st.query_params.get(key))
    if wanted is not None and str(wanted).lower() not in usable:
        remembered[key] = str(wanted)
    return remembered.get(key)


def _forget_unusable() -> None:
    st.session_state.pop(_UNUSABLE, None)
