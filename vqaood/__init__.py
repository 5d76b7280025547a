"""Train and judge visual question answering models under distribution shift."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vqaood.apis.inferencer import Inferencer

__version__ = "0.1.0"
__all__ = ["Inferencer"]


def __getattr__(name: str) -> Any:
    """Importing torch takes seconds, so it waits until the inferencer is asked for."""
    if name != "Inferencer":
        raise AttributeError(f"module 'vqaood' has no attribute {name!r}")
    from vqaood.apis.inferencer import Inferencer

    return Inferencer
