"""What the tools call. Preparing and scoring do not import torch."""

import os

# Huge pages for large CPU tensors. Otherwise page faults take a good part of an iteration on a CPU.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
