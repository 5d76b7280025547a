"""Figures from plain arrays. They use no window and none of pyplot's global state."""
