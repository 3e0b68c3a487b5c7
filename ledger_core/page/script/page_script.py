"""What `python -m ledger_core page` gives Streamlit, which puts this folder on the import path."""

from ledger_core.page.app import main

main()
