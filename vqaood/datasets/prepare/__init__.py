"""Readers of the files that users bring, and the benchmarks built from them."""
