"""Speed, as ratios to a baseline measured in the same run. docs/benchmarks.md has the method."""
