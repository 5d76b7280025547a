"""What a run starts from and leaves behind: its config, work dir, checkpoints, results and identity."""
