"""The data of the experiments and benchmarks."""
