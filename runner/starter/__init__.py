"""The plans and the questions that `init` writes."""
