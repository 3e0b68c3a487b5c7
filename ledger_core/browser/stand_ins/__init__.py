"""These take the place of compiled libraries that have no build for a browser."""
