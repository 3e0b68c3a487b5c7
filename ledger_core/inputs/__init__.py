"""Files that users write."""
