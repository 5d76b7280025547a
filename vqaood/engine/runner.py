"""MMEngine's Runner, with the executor in place of its model wrapper and optimiser wrapper."""

import copy
import dataclasses
import multiprocessing
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import nn

from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.loaders import TestLoader, TrainLoader
from vqaood.engine.checkpoints import Checkpoint
from vqaood.engine.executor import Executor
from vqaood.engine.loops import Evaluation, EvaluationLoop, TrainLoop
from vqaood.files import replacing
from vqaood.registry import METRICS, PARAM_SCHEDULERS
from vqaood.structures import HEADLINE

CONFIG_NAME, CONFIG_HEADER = "config.py", "# The config of this run, written by vqaood.\n"


class VQARunner(Runner):
    """It is given its parts ready built, so that a bad setting is refused before anything is written."""

    def __init__(
        self,
        config: dict[str, Any],
        work_dir: Path,
        executor: Executor,
        dataset: VQADataset,
        test_loader: TestLoader,
        hooks: Iterable[Hook] = (),
    ) -> None:
        self.config, self.executor, self.dataset, self.test_loader = config, executor, dataset, test_loader
        self.start: dict[str, Any] = {}
        self.best: dict[str, Any] | None = None
        super().__init__(
            executor.model,
            str(work_dir),
            custom_hooks=list(hooks),
            launcher="none" if executor.world.store is None else "pytorch",
            env_cfg={"mp_cfg": {"mp_start_method": multiprocessing.get_start_method()}},  # Leave it as it is.
            log_level=config["log_level"],
            visualizer=copy.deepcopy(config["visualizer"]),
            default_scope=None,
            randomness=dict(config["randomness"]),
            # MMEngine shares loggers and visualizers by name, and a timestamp alone can repeat.
            experiment_name=f"vqaood_{id(self):x}",
            cfg=Config(config),
        )

    def fit(self, loader: TrainLoader, resumed: Checkpoint | None = None) -> None:
        """Train to the end, from the start or from a checkpoint whose weights are already loaded."""
        protocol = self.dataset.protocol
        self._train_loop = TrainLoop(self, loader, **self.config["train_cfg"])
        self._val_loop = self._evaluation_loop(protocol.select) if protocol.select else None
        self.schedule = PARAM_SCHEDULERS.build(self.config["param_scheduler"])
        self._seen = torch.from_numpy(self.dataset.fingerprints([*protocol.train, *protocol.select]))
        if resumed is not None:
            self._train_loop.iter, self.best = resumed.iteration, resumed.best
            for name, optimizer in self.executor.optimizers.items():
                optimizer.load_state_dict(resumed.optimizers[name])
        self.executor.compile_for(self.max_iters, loader.batch_size)
        if self.executor.is_compiled:
            self.logger.info("Layers are compiled as they are first used, which takes a few minutes")
        self.call_hook("before_run")
        try:
            self._train_loop.run()
        finally:
            self.call_hook("after_run")

    def validate(self) -> None:
        if self._val_loop is not None:
            self.executor.readings.check()
            self.executor.share_statistics()
            self.call_hook("before_val_epoch")
            self.call_hook("after_val_epoch", metrics=self._val_loop.run(headline_only=True).scores[HEADLINE])

    def test(self) -> dict[str, Evaluation]:
        self.executor.refresh_weights()
        return {name: self._evaluation_loop(splits).run() for name, splits in self.dataset.protocol.reports.items()}

    def checkpoint(self, with_optimizers: bool) -> Checkpoint:
        optimizers = self.executor.optimizers if with_optimizers else {}
        return Checkpoint(
            state_dict=dict(self.model.state_dict()),
            config=self.config,
            spec=dataclasses.asdict(self.model.spec),
            data=self.dataset.identity(),
            seen=self._seen,
            start=self.start,
            iteration=self.iter,
            epochs=self.iter / len(self.train_loop.dataloader),
            best=self.best,
            optimizers={name: optimizer.state_dict() for name, optimizer in optimizers.items()},
        )

    def _evaluation_loop(self, splits: list[str]) -> EvaluationLoop:
        metric = METRICS.build(self.config["evaluator"], questions=self.dataset.subset(splits))
        return EvaluationLoop(self, self.test_loader, splits, metric)

    def wrap_model(self, model_wrapper_cfg: object, model: nn.Module) -> nn.Module:
        """DistributedDataParallel knows one update a batch. The executor reduces the gradients itself."""
        return model

    def register_default_hooks(self, hooks: object = None) -> None:
        """MMEngine's would read the device every step, and write checkpoints that it cannot load safely."""

    def get_hooks_info(self) -> str:
        return ", ".join(type(hook).__name__ for hook in self.hooks) or "none"

    def dump_config(self) -> None:
        if self.executor.world.is_main:
            with replacing(Path(self.work_dir) / CONFIG_NAME) as scratch:
                scratch.write_text(CONFIG_HEADER + self.cfg.pretty_text, encoding="utf-8")

    def _log_env(self, env_cfg: object) -> None:
        executor = self.executor
        graphs = ", CUDA graphs" if executor.uses_graphs else ""
        self.logger.info(f"{executor.world.ranks.size} × {executor.world.device.type}, {executor.precision}{graphs}")
