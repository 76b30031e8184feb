"""The parts of `benchmark_measurement.py`. Tests import their simulations too."""
