"""The rule, its results and its faults, in plain sentences."""
