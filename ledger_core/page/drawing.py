"""Hands what `render` makes to Streamlit."""

from importlib.resources import files

# Before any session draws, since Altair would use a pandas that another thread has half loaded.
import pandas  # noqa: F401
import streamlit as st

from ledger_core.render.markup import render


def draw(macro: str, *values: object) -> None:
    show(render(macro, *values))


def show(rendered: str) -> None:
    st.html(f'<div class="paper">{rendered}</div>')


def asset(name: str) -> str:
    return (files("ledger_core.page") / name).read_text(encoding="utf-8")
