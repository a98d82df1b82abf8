"""The parts of the benchmark. Each returns its report."""
