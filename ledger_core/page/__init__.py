"""The public page. It draws the projections and the estimator's figures, holds no key, and writes nothing."""
