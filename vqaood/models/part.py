"""What every part of a model may hook into."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from vqaood.structures import Need, TrainingData


class Part(nn.Module):
    """The model finds its parts at any depth, and calls these on each."""

    # Whether it has no meaning with a backbone that never sees the image.
    needs_images = False
    # Whether it takes gradients of its own. Loss scaling does not reach those, so it rules out float16.
    takes_gradients = False
    # Whether it has a loss on such gradients. Compiled layers have no second derivative.
    takes_second_gradients = False
    # Whether it reads `Encoded.question`, which costs some backbones a second pass.
    reads_question = False
    # Whether it calls `encode_question`, and relies on that not seeing the image.
    needs_blind_question = False

    def needs(self) -> dict[Need, str]:
        """What it asks of the feature store, each with advice for a user whose store lacks it."""
        return {}

    def fit(self, data: TrainingData) -> str | None:
        """Work out what only training uses, at the start and again on resuming. May return a line for the log."""
        return None

    def set_epoch(self, epoch: int) -> None:
        """Fill tensors in place here: a CUDA graph would freeze a Python value."""

    def set_progress(self, done: float) -> None:
        """The same, before each iteration, with the fraction of the run's iterations that are done."""

    def set_precision(self, dtype: torch.dtype) -> None:
        """Weights that never train may be kept in the run's precision alone."""

    def tallies(self) -> Iterable[Tensor]:
        """Tensors that an update adds to. They are summed over ranks, and `take_tallies` is then called."""
        return ()

    def take_tallies(self) -> None:
        """Update any state from the tallies, and clear them."""

    def unclipped_parameters(self) -> Iterable[nn.Parameter]:
        """Parameters that gradient clipping neither counts nor scales."""
        return ()

    def hot_spots(self) -> Iterable[tuple[nn.Module, str]]:
        """Modules and their methods that are worth compiling in a long run."""
        return ()

    def record(self) -> dict[str, object]:
        """Choices that results should state."""
        return {}
