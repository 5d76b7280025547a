"""Feature stores, prepared questions and batches. Preparing data does not import torch."""
