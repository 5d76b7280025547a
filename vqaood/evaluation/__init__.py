"""Scoring, with no model and no torch."""
