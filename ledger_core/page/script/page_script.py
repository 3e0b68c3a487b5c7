"""What `science-engine page` gives Streamlit, which puts this folder on the import path."""

from ledger_core.page.app import main

main()
