"""Replaying a comparison method's reference run (tests/reference/README.md) through the executor."""

import numpy as np
import pytest
import torch
from torch import nn

from tests.engine.xggm_reference import load, under
from vqaood.engine.executor import Executor
from vqaood.models.priors import TypeTable
from vqaood.models.vqa_model import VQAModel
from vqaood.structures import Batch, DataSpec, Share

UPDN = dict(type="UpDn", width=8, word_width=6)


class Replay:
    """`renamed` maps the file's prefixes to ours."""

    def __init__(self, name, world, optimizer, clip=0.25, pad_id=12, renamed=None, **model):
        self.values = {key: value.to(world.device) for key, value in load(f"methods/{name}").items()}
        self._renamed, regions = renamed or {}, self.values["batch0/features"].shape[1]
        spec = DataSpec(list("abcdefghijk"), [str(token) for token in range(13)], pad_id, regions, 10)
        self.model = VQAModel(spec, **{"backbone": UPDN} | model)
        for module in self.model.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0
        lacking = self.model.load_state_dict(self.ours("initial/"), strict=False)
        assert not lacking.unexpected_keys and all("running_" in key for key in lacking.missing_keys)
        self.executor = Executor(self.model, world, precision="float32", cuda_graphs=False)
        self.executor.build_optimizers(dict(optimizer=optimizer, clip_norm=clip))
        for table in (module for module in self.model.modules() if isinstance(module, TypeTable)):
            table.table = next(self.values[key] for key in ("prior", "b", "frequencies") if key in self.values)
            table.row_of_type = torch.arange(3, device=world.device)
        self._gradients, self._updates = [], 0
        self._watch_gradients()

    def ours(self, prefix):
        def our_name(key):
            old = next((old for old in self._renamed if key.startswith(old)), "")
            return self._renamed.get(old, "") + key.removeprefix(old)

        return {our_name(key): value for key, value in under(self.values, prefix).items()}

    def _watch_gradients(self):
        found, step = {}, self.executor._step
        for segment in (each for optimizer in self.executor.optimizers.values() for each in optimizer.segments):

            def collect(gradients, accumulate, segment=segment, collect=segment.collect):
                pairs = zip(segment.working.items(), gradients, strict=True)
                found.update(
                    {name: torch.zeros_like(own) if each is None else each.clone() for (name, own), each in pairs}
                )
                collect(gradients, accumulate)

            segment.collect = collect
        self.executor._step = lambda update: self._gradients.append(dict(found)) or step(update)

    def batch(self, number, **changes):
        given = {name: value for name, value in under(self.values, f"batch{number}/").items() if name in Batch._fields}
        return Batch(**given, rows=torch.arange(4, device=given["tokens"].device))._replace(**changes)

    def step(self, batch, rate=1.0):
        """Each update's losses and gradients."""
        self._gradients.clear()
        self.executor.train_step([Share(batch, 1.0)], 0, 0, rate)
        return list(zip((each.values for each in self.executor.readings.take()), self._gradients, strict=True))

    def check_step(self, batch, rate=1.0, names=None):
        """`names` are the file's for our losses, where they differ."""
        for losses, gradients in self.step(batch, rate):
            self.check(f"update{self._updates}/", losses, gradients, names)
            self._updates += 1

    def check(self, prefix, losses, gradients, names=None):
        expected = {name: float(self.values[prefix + (names or {}).get(name, name)]) for name in losses}
        assert losses == pytest.approx(expected, rel=1e-5, abs=1e-6), (prefix, losses, expected)
        if wanted := self.ours(f"{prefix}grad/"):
            largest = max(float(each.abs().max()) for each in wanted.values())
            torch.testing.assert_close({name: gradients[name] for name in wanted}, wanted, rtol=0, atol=1e-5 * largest)

    def check_end(self):
        # Before a softmax, a bias has no true gradient, and moves by rounding noise.
        final = {name: value for name, value in self.ours("final/").items() if not name.endswith("score.bias")}
        state = self.model.state_dict()
        torch.testing.assert_close({name: state[name] for name in final}, final, rtol=0, atol=1e-5)
        if (scores := self.values.get("predict/scores")) is not None:
            ours = self.executor.infer(self.model.eval().predict, self.batch(3))[""]
            torch.testing.assert_close(ours, scores, rtol=0, atol=1e-5)
            assert np.array_equal(self.executor.predict(self.batch(3))[""].cpu(), scores.argmax(1).cpu())
