"""Each module here is one benchmark, and names it `BENCHMARK`. `python -m benchmarks` finds and runs them."""
