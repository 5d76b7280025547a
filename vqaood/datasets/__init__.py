"""What training reads: the store, the prepared folder, tokenizers and batches."""
