"""HTML and charts from what the ledgers say, with no Streamlit."""
