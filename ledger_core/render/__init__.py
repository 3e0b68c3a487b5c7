"""HTML and charts from projections, with no Streamlit."""
