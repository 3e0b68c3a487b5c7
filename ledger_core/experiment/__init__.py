"""What an experiment is, and how it is judged. Pure: no I/O and no clock."""
