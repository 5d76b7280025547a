"""Published weights to start a backbone from."""
