"""The speed benchmark: ours beside two baselines, on generated data and random weights."""
