"""What the tools call. Only `train` and `test` import torch."""
