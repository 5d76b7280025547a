"""The one place that does precision, backward, gradient averaging, clipping, stepping and graph capture."""

from collections.abc import Callable, Hashable
from contextlib import nullcontext
from functools import partial
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from mmengine.dist import all_reduce, broadcast
from mmengine.logging import print_log
from torch import Tensor

from vqaood.datasets.placement import Destination, Placement
from vqaood.engine.execution.compiling import CompiledLayers, repays_compiling
from vqaood.engine.execution.cuda_graphs import CudaGraphs, CudaRecorder
from vqaood.engine.execution.memory_needs import bytes_needed
from vqaood.engine.execution.readings import GRAD_NORM, Pending, Readings
from vqaood.engine.execution.world import World
from vqaood.engine.optim.optimizers import FlatOptimizer, build_optimizers, product_weights
from vqaood.errors import UserError, examples, first_line
from vqaood.hardware.devices import current
from vqaood.hardware.packed_weights import PackedWeights
from vqaood.hardware.precision import Precision, all_digits_of, fastest_precision, products_in
from vqaood.models.schemes import Update
from vqaood.models.vqa_model import VQAModel
from vqaood.registry import Settings
from vqaood.structures import HEADLINE, Batch, RuleName, Share

Result = TypeVar("Result")
_MOST_PACKED = 10**9  # Frozen weights. Packing them for both passes triples their memory.


def _choose_precision(model: VQAModel, device: torch.device, asked: Precision | Literal["auto", "mixed"]) -> Precision:
    """ "mixed" is "auto" that insists on 16 bits, even where they are emulated."""
    precision = fastest_precision(device) if asked == "auto" or asked == "mixed" else asked
    if asked == "mixed" and precision == "float32":
        precision = "float16" if device.type == "cuda" else "bfloat16"
    for part in model.parts():
        if precision == "float16" and part.takes_gradients:
            if asked != "auto":
                raise UserError(f"{type(part).__name__} cannot run in float16. Use executor.precision=auto.")
            return "float32"
    return precision


class Executor:
    """Runs a model's updates and predictions, and never waits for the device.

    `fast=False` runs the same step in float32, on padded questions uncompiled and without CUDA graphs.
    """

    def __init__(
        self,
        model: VQAModel,
        world: World,
        fast: bool = True,
        precision: Literal["auto", "mixed", Precision] = "auto",
        cuda_graphs: bool = True,
        compile: bool | Literal["auto"] = "auto",
    ) -> None:
        self.precision = _choose_precision(model, world.device, precision if fast or precision != "auto" else "float32")
        self.dtype: torch.dtype = getattr(torch, self.precision)
        self._parts = model.parts()
        for part in self._parts:
            part.set_precision(self.dtype)
        self.model, self.world, self.fast = model.to(world.device), world, fast
        self.uses_graphs = fast and cuda_graphs and world.device.type == "cuda"
        self.graphs = CudaGraphs(CudaRecorder(world.device) if self.uses_graphs else None)
        self.free_shapes = fast and world.device.type == "cpu"
        self._compile = compile
        self._compiled: CompiledLayers | None = None
        self.optimizers: dict[str, FlatOptimizer] = {}
        self.rates: dict[float, float] = {}  # The learning rate for each multiplier.
        self.readings = Readings()
        self._working: dict[str, Tensor] = {}
        self._packed: PackedWeights | None = None
        frozen = [each for each in product_weights(model, self.dtype).values() if self._packs]
        self._frozen = PackedWeights(frozen) if 0 < sum(map(torch.numel, frozen)) <= _MOST_PACKED else None
        self._loss_names: dict[str, list[str]] = {}

    @property
    def _packs(self) -> bool:
        return self.free_shapes and PackedWeights.helps(self.world.device, self.dtype)

    @property
    def is_compiled(self) -> bool:
        return self._compiled is not None

    def destination(self, placement: Placement, test_batch: int, training_batch: int = 0) -> Destination:
        """For batches whose passes hold so many questions."""
        dtype = torch.bfloat16 if self.dtype == torch.bfloat16 else torch.float16
        reserve = bytes_needed(self.model, self.dtype, training_batch, test_batch)
        return Destination(self.world.device, dtype, placement, reserve)

    def build_optimizers(self, settings: Settings) -> None:
        """Call once the starting weights are in the model. Every rank then takes rank 0's."""
        for tensor in self.model.state_dict().values():
            broadcast(tensor)
        self.optimizers = build_optimizers(self.model, self.dtype, settings)
        self.base_rate = next(iter(self.optimizers.values())).base_lr
        segments = [segment for optimizer in self.optimizers.values() for segment in optimizer.segments]
        self.rates = {segment.multipliers.lr: self.base_rate * segment.multipliers.lr for segment in segments}
        self._trainable = self._trainable_now()
        self._working = {
            name: tensor
            for segment in segments
            for name, tensor in segment.working.items()
            if tensor.dtype != torch.float32
        }

    @torch.no_grad()
    def refresh_weights(self) -> None:
        """Bring the low-precision copies up to date with the model, which may have been loaded since."""
        self._packed = None
        for name, weight in product_weights(self.model).items() if self.dtype != torch.float32 else ():
            if name not in self._working:
                self._working[name] = torch.empty_like(weight, dtype=self.dtype)
            self._working[name].copy_(weight)

    def adopt_changes(self) -> None:
        """Take over what a hook has done to the weights."""
        if changed := sorted(self._trainable ^ self._trainable_now()):
            raise UserError(
                f"A hook froze or thawed {examples(changed, 2)} after the optimiser was built. To freeze a part for "
                "the whole run, set optim_wrapper.lr_mult to 0 for it."
            )
        self.take_in_weights()
        self.refresh_weights()

    def take_in_weights(self) -> None:
        for segment in (segment for optimizer in self.optimizers.values() for segment in optimizer.segments):
            if segment.take_in():
                segment.refresh()

    def _trainable_now(self) -> set[str]:
        return {name for name, parameter in self.model.named_parameters() if parameter.requires_grad}

    def share_statistics(self) -> None:
        """Each rank's BatchNorm has seen its own questions. All predict with rank 0's, which checkpoints hold."""
        for module in self.model.modules():
            if getattr(module, "track_running_stats", False):
                for statistic in module.buffers():
                    broadcast(statistic)

    def compile_for(self, iterations: int, batch_size: int) -> None:
        """Compile, if that was asked for or a run of this size repays it."""
        if twice := next((part for part in self._parts if part.takes_second_gradients), None):
            if self._compile is True:
                raise UserError(
                    f"{type(twice).__name__} takes a gradient of a gradient, which torch.compile cannot. Leave "
                    "executor.compile at auto."
                )
            return
        worth_it = (
            self.fast
            and self._frozen is None
            and repays_compiling(self.model, self.world.device, iterations, batch_size)
        )
        if self._compiled is None and (worth_it if self._compile == "auto" else self._compile):
            self._frozen = None  # The compiler lays out weights itself.
            self._compiled = CompiledLayers(self.model, self.optimizers.values())

    def train_step(self, shares: list[Share], seed: int, iteration: int, rate_factor: float = 1.0) -> list[Pending]:
        """All of one iteration's updates. Dropout and noise follow from the seed, iteration and rank."""
        self._packed = None
        done = []
        self.model.scheme.start_iteration(
            iteration, np.random.default_rng(np.random.SeedSequence([seed, iteration], spawn_key=[2]))
        )
        for number, update in enumerate(self.model.scheme.updates()):
            if update.restart:
                self._seed([seed, iteration])
                update.restart()
                self.optimizers[update.optimizer].forget()
            self.optimizers[update.optimizer].set_rates(self.rates, rate_factor * update.rate)
            position = [seed, iteration, number, self.world.ranks.rank]
            losses = self._or_uncompiled(partial(self._gradient, update, shares, position))
            for segment in self.optimizers[update.optimizer].segments:
                all_reduce(segment.gradient)
            for part in self._parts:
                for tally in part.tallies():
                    all_reduce(tally)
                part.take_tallies()
            norm = self._or_uncompiled(partial(self._step, update))
            # Every rank holds the whole norm, and the readings are summed over ranks.
            values = torch.cat([losses, norm[None] / self.world.ranks.size])
            done.append(Pending(update.name, [*self._loss_names[update.name], GRAD_NORM], values))
            self.readings.add(iteration, done[-1])
        return done

    def predict(self, batch: Batch) -> dict[RuleName, Tensor]:
        """The best answer's index for each question, under each prediction rule."""
        return dict(zip(self.model.rule_names(batch.prior_rows is not None), self.answer(batch).long(), strict=True))

    def answer(self, batch: Batch, confident: tuple[RuleName, ...] = ()) -> Tensor:
        """The same in rows, and then a row of those answers' confidences for each rule in `confident`."""
        return self._run(("answer", self.model.chosen, confident), partial(self._choose, confident), batch)

    def top_answers(self, batch: Batch, count: int) -> Tensor:
        """[B, count, 2]: the best answers' indices and confidences. Ties fall as in `predict`."""
        return self._run(("top", self.model.chosen, count), partial(self._rank, count), batch)

    def infer(self, function: Callable[[Batch], Result], batch: Batch) -> Result:
        """`function` of a batch, in this run's precision and without gradients."""
        if not self._working:
            self.refresh_weights()
        if self._packed is None and self._packs:
            self._packed = PackedWeights(self._working.values())
        with torch.no_grad(), all_digits_of(self.dtype), self._packed or nullcontext():
            return self._call(batch, function)

    def _run(self, name: Hashable, function: Callable[..., Tensor], *batches: Batch, trains: bool = False) -> Tensor:
        # A budget that nothing reads would only multiply the graphs.
        if not (self.fast and self.model.backbone.packs_tokens):
            batches = tuple(batch._replace(token_budget=None) for batch in batches)
        with current(self.world.device), all_digits_of(self.dtype):
            return self.graphs.run(name, function, *batches, trains=trains)

    def _or_uncompiled(self, work: Callable[[], Tensor]) -> Tensor:
        """`work` must be safe to start again."""
        try:
            return work()
        except Exception as error:
            if self._compiled is None or not self._compiled.failed_with(error):
                raise
            if self._compile is True:
                raise UserError(
                    f"executor.compile=True, and compiling failed: {first_line(error)} It needs a C and a C++ "
                    "compiler. With executor.compile=auto, training goes on uncompiled."
                ) from error
            print_log(f"Going on uncompiled, since compiling failed: {first_line(error)}", "current")
        self._compiled.undo()
        self._compiled = None
        self.graphs.reset()
        return work()

    def _seed(self, position: list[int]) -> None:
        device = self.world.device
        generator = torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
        generator.manual_seed(int(np.random.SeedSequence(position).generate_state(1)[0]))

    def _gradient(self, update: Update, shares: list[Share], position: list[int]) -> Tensor:
        self._seed(position)
        losses = []
        for later, (batch, weight) in enumerate(shares):
            backward = partial(self._backward, update, weight, later > 0)
            losses.append(self._run((update.name, later > 0, weight), backward, batch, trains=True))
        return sum(losses[1:], losses[0])

    def _backward(self, update: Update, weight: float, accumulate: bool, batch: Batch) -> Tensor:
        losses, optimizer = self._call(batch, update), self.optimizers[update.optimizer]
        self._loss_names[update.name] = list(losses)
        values = torch.stack([loss.float() for loss in losses.values()]) * weight
        inputs = [tensor for segment in optimizer.segments for tensor in segment.working.values()]
        scale = optimizer.loss_scale.value if optimizer.loss_scale else None
        gradients = iter(torch.autograd.grad(values.sum(), inputs, scale, allow_unused=True))
        for segment in optimizer.segments:
            segment.collect([next(gradients) for _ in segment.working], accumulate)
        return values.detach()

    def _step(self, update: Update) -> Tensor:
        optimizer = self.optimizers[update.optimizer]
        step = partial(optimizer.step, update.clip)
        return self._run((update.optimizer, update.clip), step, trains=True) if optimizer.capturable else step()

    def _choose(self, confident: tuple[RuleName, ...], batch: Batch) -> Tensor:
        scores = self.infer(partial(self.model.logits, of=confident), batch)
        best = [rule.argmax(-1).double() for rule in scores.values()]
        return torch.stack(best + [self._confidence(scores[rule]).amax(1) for rule in confident])

    def _confidence(self, scores: Tensor) -> Tensor:
        return self.model.objective.confidence(scores.double())  # In float32, many would tie at 1.

    def _rank(self, count: int, batch: Batch) -> Tensor:
        scores, ranked = self.infer(self.model.logits, batch)[HEADLINE], []
        confidence = self._confidence(scores)
        for _ in range(count):
            best = scores.argmax(1, keepdim=True)
            ranked.append(torch.cat([best.double(), confidence.gather(1, best)], 1))
            scores = scores.scatter(1, best, -torch.inf)
        return torch.stack(ranked, 1)

    def _call(self, batch: Batch, work: Update | Callable[[Batch], Any]) -> Any:
        batch = batch._replace(features=batch.features.to(self.dtype), free_shapes=self.free_shapes)
        with products_in(self.dtype, self.world.device), self._frozen or nullcontext():
            return torch.func.functional_call(self.model, self._working, (batch, work), tie_weights=False)
