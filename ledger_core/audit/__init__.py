"""Takes again from the raw texts what a run's events state, and feeds that to the fold in `rules`."""
