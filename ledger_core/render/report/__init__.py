"""One HTML file that shows an experiment, and carries the ledgers that it is checked against."""
