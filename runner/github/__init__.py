"""The GitHub workflow that `init --ci` writes."""
