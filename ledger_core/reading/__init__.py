"""Read models. Every figure and label in them is the audit's own, from verified events."""
