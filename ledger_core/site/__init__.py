"""What the page shows, as static files."""
