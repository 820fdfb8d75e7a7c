"""The figures in the docs that the benchmarks don't give."""
