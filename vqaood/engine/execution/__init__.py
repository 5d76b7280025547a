"""What the executor is made of: flat buffers, compiling, CUDA graphs and ranks."""
