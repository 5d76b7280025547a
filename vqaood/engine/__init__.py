"""The Runner, its loops and hooks, and the executor."""
