"""The one place that does precision, backward, gradient averaging, clipping, stepping and graph capture."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from mmengine.logging import print_log
from torch import Tensor

from vqaood.engine.compiling import LEAST_ITERATIONS, CompiledLayers
from vqaood.engine.distributed import World
from vqaood.engine.graphs import CudaRecorder, Graphs
from vqaood.engine.optimizers import FlatOptimizer, build_optimizers, product_weights
from vqaood.engine.readings import GRAD_NORM, Readings
from vqaood.errors import first_line
from vqaood.models.schemes import Update
from vqaood.models.vqa_model import VQAModel
from vqaood.registry import Settings
from vqaood.structures import HEADLINE, Batch, Share

Result = TypeVar("Result")


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bfloat16. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


class Executor:
    """Runs a model's updates and predictions, and never waits for the device.

    `fast=False` runs the same step in float32, on padded questions uncompiled and without CUDA graphs.
    """

    def __init__(
        self,
        model: VQAModel,
        world: World,
        fast: bool = True,
        precision: Literal["auto", "bfloat16", "float32"] = "auto",
        cuda_graphs: bool = True,
        compile: bool | Literal["auto"] = "auto",
    ) -> None:
        self.model, self.world, self.fast = model.to(world.device), world, fast
        if precision == "auto":
            precision = "bfloat16" if fast and has_bfloat16(world.device) else "float32"
        self.precision, self.dtype = precision, getattr(torch, precision)
        self.uses_graphs = fast and cuda_graphs and world.device.type == "cuda"
        self.graphs = Graphs(CudaRecorder(world.device) if self.uses_graphs else None)
        self.free_shapes = fast and world.device.type == "cpu"
        self._compile = compile
        self._compiled: CompiledLayers | None = None
        self.optimizers: dict[str, FlatOptimizer] = {}
        self.readings = Readings(world)
        self._working: dict[str, Tensor] = {}
        self._loss_names: dict[str, list[str]] = {}
        self._prediction_names: list[str] = []

    def build_optimizers(self, settings: Settings) -> None:
        """Call once the starting weights are in the model. Every rank then takes rank 0's."""
        for tensor in self.model.state_dict().values():
            self.world.copy_from_main_(tensor)
        self.optimizers = build_optimizers(self.model, self.dtype, **settings)
        self._working = {
            name: tensor
            for optimizer in self.optimizers.values()
            for segment in optimizer.segments
            for name, tensor in segment.working.items()
            if tensor.dtype != torch.float32
        }

    @torch.no_grad()
    def refresh_weights(self) -> None:
        """Bring the low-precision copies up to date with the model, which may have been loaded since."""
        for name, weight in product_weights(self.model).items() if self.dtype != torch.float32 else ():
            if name not in self._working:
                self._working[name] = torch.empty_like(weight, dtype=self.dtype)
            self._working[name].copy_(weight)

    def share_statistics(self) -> None:
        """Each rank's BatchNorm has seen its own questions. All predict with rank 0's, which checkpoints hold."""
        for module in self.model.modules():
            if getattr(module, "track_running_stats", False):
                for statistic in module.buffers():
                    self.world.copy_from_main_(statistic)

    def expect(self, iterations: int) -> None:
        """Compile, if that was asked for or the run is long enough to repay it."""
        worth_it = self.fast and self.world.device.type == "cuda" and iterations >= LEAST_ITERATIONS
        if self._compiled is None and (worth_it if self._compile == "auto" else self._compile):
            self._compiled = CompiledLayers(self.model)

    def train_step(self, shares: list[Share], seed: int, iteration: int, rate_factor: float = 1.0) -> None:
        """All of one iteration's updates. Dropout and noise follow from the seed, iteration and rank."""
        for optimizer in self.optimizers.values():
            optimizer.set_rate(rate_factor)
        for number, update in enumerate(self.model.scheme.updates()):
            optimizer = self.optimizers[update.optimizer]
            position = [seed, iteration, number, self.world.ranks.rank]
            losses = self._or_uncompiled(partial(self._gradient, update, shares, position))
            for segment in optimizer.segments:
                self.world.sum_(segment.gradient)
            step = partial(optimizer.step, update.clip)
            norm = self.graphs.run((update.optimizer, update.clip), step) if optimizer.capturable else step()
            # Every rank holds the whole norm, and the readings are summed over ranks.
            values = torch.cat([losses, norm[None] / self.world.ranks.size])
            self.readings.add(iteration, update.name, [*self._loss_names[update.name], GRAD_NORM], values)

    def predict(self, batch: Batch) -> dict[str, Tensor]:
        """The best answer's index for each question, under each of the objective's rules."""
        choices = self.graphs.run("predict", self._choose, batch)
        return dict(zip(self._prediction_names, choices, strict=True))

    def top_answers(self, batch: Batch, count: int) -> Tensor:
        """[B, count, 2]: the best answers' indices and confidences. Ties fall as in `predict`."""
        return self.graphs.run(("top", count), partial(self._rank, count), batch)

    def infer(self, function: Callable[[Batch], Result], batch: Batch) -> Result:
        """`function` of a batch, in this run's precision and without gradients."""
        if not self._working:
            self.refresh_weights()
        with torch.no_grad():
            return self._call(batch, function)

    def _or_uncompiled(self, work: Callable[[], Tensor]) -> Tensor:
        """`work` must be safe to start again."""
        try:
            return work()
        except Exception as error:
            if self._compiled is None or not self._compiled.failed_with(error):
                raise
            print_log(f"Going on uncompiled, since compiling failed: {first_line(error)}", "current")
            self._compiled.undo()
            self._compiled = None
        return work()

    def _gradient(self, update: Update, shares: list[Share], position: list[int]) -> Tensor:
        device = self.world.device
        generator = torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
        generator.manual_seed(int(np.random.SeedSequence(position).generate_state(1)[0]))
        losses = [
            self.graphs.run((update.name, later > 0, weight), partial(self._backward, update, weight, later > 0), batch)
            for later, (batch, weight) in enumerate(shares)
        ]
        return sum(losses[1:], losses[0])

    def _backward(self, update: Update, weight: float, accumulate: bool, batch: Batch) -> Tensor:
        losses = self._call(batch, update)
        self._loss_names[update.name] = list(losses)
        values = torch.stack([loss.float() for loss in losses.values()]) * weight
        segments = self.optimizers[update.optimizer].segments
        inputs = [tensor for segment in segments for tensor in segment.working.values()]
        gradients = iter(torch.autograd.grad(values.sum(), inputs, allow_unused=True))
        for segment in segments:
            segment.collect([next(gradients) for _ in segment.working], accumulate)
        return values.detach()

    def _choose(self, batch: Batch) -> Tensor:
        scores = self.infer(self.model.predict, batch)
        self._prediction_names = list(scores)
        return torch.stack([rule.argmax(-1) for rule in scores.values()])

    def _rank(self, count: int, batch: Batch) -> Tensor:
        scores, ranked = self.infer(self.model.predict, batch)[HEADLINE], []
        confidence = self.model.objective.confidence(scores)
        for _ in range(count):
            best = scores.argmax(1, keepdim=True)
            ranked.append(torch.cat([best.float(), confidence.gather(1, best)], 1))
            scores = scores.scatter(1, best, -torch.inf)
        return torch.stack(ranked, 1)

    def _call(self, batch: Batch, work: Update | Callable[[Batch], Any]) -> Any:
        batch = batch._replace(
            features=batch.features.to(self.dtype),
            token_budget=batch.token_budget if self.fast else None,
            free_shapes=self.free_shapes,
        )
        # Cached casts would outlive a step, and with it the weights that they were made from.
        with torch.autocast(self.world.device.type, torch.bfloat16, self.dtype != torch.float32, cache_enabled=False):
            return torch.func.functional_call(self.model, self._working, (batch, work), tie_weights=False)
