"""Users' files in, a prepared folder out."""
