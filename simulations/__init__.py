"""Studies on one machine: the in-process grid, data sets, experiments and benchmarks."""
