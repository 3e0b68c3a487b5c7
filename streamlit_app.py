"""The page, for `streamlit run streamlit_app.py`. docs/page.md has its settings."""

from ledger_core.page.app import main

main()
