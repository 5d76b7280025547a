"""One reader for each published layout of region features."""
