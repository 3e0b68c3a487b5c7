"""Our own Python in a browser: the checker, and the estimator of a static site."""
