"""Train and judge visual question answering models under distribution shift."""

__version__ = "0.1.0"
