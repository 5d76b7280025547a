"""Importing ready-made region features into a store."""
