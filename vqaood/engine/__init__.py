"""The executor, the loops and the hooks, under the MMEngine Runner."""
