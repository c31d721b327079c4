"""Speed and memory, as ratios to peers in the same run. docs/reference/performance.md gives the method."""
