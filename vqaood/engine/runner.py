"""MMEngine's Runner, with the executor in place of its model wrapper."""

import copy
import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import msgspec
from mmengine.config import Config as MMConfig
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import nn

from vqaood.engine.building import build_dataset, checked, memory_advice
from vqaood.engine.execution.world import World, join_world
from vqaood.engine.hooks.building import build_hooks, replay_history, takes_part_in_tests
from vqaood.engine.prediction_loops import SelectionLoop, TestLoop
from vqaood.engine.testing import Testing
from vqaood.engine.training import Training, new_model
from vqaood.errors import UserError
from vqaood.io.config_files import without_variables
from vqaood.io.weights import load_strictly
from vqaood.io.writing import write_bytes
from vqaood.registry import RUNNERS
from vqaood.runs.checkpoint import BEST, LAST, Checkpoint
from vqaood.runs.config import DEFAULTS, Config, default_work_dir, with_overrides
from vqaood.runs.fitting import Fitted
from vqaood.runs.loading import fitted_for, load_model
from vqaood.runs.provenance import of_checkpoint
from vqaood.runs.results import RESULTS_NAME, Results
from vqaood.runs.results_text import as_text
from vqaood.runs.saving import save_with_predictions, with_file_names
from vqaood.runs.wise_ft import wise_curve
from vqaood.runs.work_dir import CONFIG_HEADER, CONFIG_NAME, claimed, earlier_run, new_test_folder


def _trainable(model: nn.Module) -> list[int]:
    return [id(parameter) for parameter in model.parameters() if parameter.requires_grad]


@RUNNERS.register_module()
class VQARunner(Runner):
    """Building a Runner starts its log. So the tools first build a `Training` or a `Testing`, which may refuse."""

    def __init__(self, config: Config, world: World, model: nn.Module) -> None:
        self.config, self.world = config, world
        self.best: dict[str, Any] | None = None  # The best selection score so far, and its iteration.
        self.validations: dict[int, dict[str, float]] = {}  # By iteration.
        self.fitted_at: int | None = None  # A hook may save before `validations` has that iteration.
        self.fitted = Fitted()  # By the latest validation, or for the checkpoint under test.
        self.results: Results | None = None  # Of the latest test.
        self._training: Training | None = None
        self._resting: list[Hook] = []  # Those that have no part in what is running.
        super().__init__(
            model,
            config["work_dir"],
            custom_hooks=build_hooks(config),
            launcher="none" if world.store is None else "pytorch",
            env_cfg={"mp_cfg": {"mp_start_method": multiprocessing.get_start_method()}},  # Leave it as it is.
            log_processor={"mean_pattern": r"^(?!.*lr$)(loss|.*time|.*/.*)$"} | config["log_processor"],
            log_level=config["log_level"],
            visualizer=copy.deepcopy(config["visualizer"]) or {"type": "Visualizer"},
            default_scope=None,
            randomness=dict(config["randomness"]),
            # MMEngine shares loggers and visualizers by name, and a timestamp alone can repeat.
            experiment_name=f"vqaood_{uuid4().hex[:8]}",
            cfg=MMConfig(copy.deepcopy(config) | {"resume": False}),
        )
        self._as_built, self._trainable = self.cfg.to_dict(), _trainable(model)

    @classmethod
    def from_cfg(cls, cfg: MMConfig | Config) -> Self:
        """From a `Config`, or from what `load_config` returns."""
        config = with_overrides(DEFAULTS, without_variables(cfg.to_dict() if hasattr(cfg, "to_dict") else dict(cfg)))
        if not config["work_dir"]:
            if not (file := getattr(cfg, "filename", None)):
                raise UserError("The config does not set work_dir.")
            config["work_dir"] = default_work_dir(file)
        config = checked(config)
        world = join_world(config["launcher"])
        if source := Path(config["work_dir"], LAST) if config["resume"] else config["load_from"]:
            return cls(config, world, load_model(Checkpoint.load(Path(source)), Path(source)))
        return cls(config, world, new_model(config, build_dataset(config, training=True)))

    def train(self, training: Training | None = None) -> nn.Module:
        """Train, then test the checkpoint that the protocol selects. `results` then holds what results.json does."""
        if training is None:
            if self.cfg.to_dict() != self._as_built:
                raise UserError("runner.cfg has been changed, which has no effect. Change the config before building.")
            is_new = not (self.config["resume"] or self.config["load_from"] or self._training)
            if not is_new and self._training is None and _trainable(self.model) != self._trainable:
                raise UserError(
                    "With load_from or resume, train() builds its own model, so changes to runner.model would be lost. "
                    "To freeze a part, set optim_wrapper.lr_mult to 0 for it."
                )
            self.best, self.validations, self.fitted, self.fitted_at = None, {}, Fitted(), None
            training = Training(self.config, self.world, self.model if is_new else None)
        self._training = training
        self._use(training.final_test, training.remarks)
        self._train_loop = training.loop
        training.loop.attach(self)
        self.optim_wrapper, self.param_schedulers = training.optim_wrapper, training.optim_wrapper.schedulers
        if training.selection_set is not None:
            self._val_loop = SelectionLoop(self, training.selection_loader, [training.selection_set])
        with claimed(training.work_dir) if self.world.is_main else nullcontext():
            if training.resumed is None:
                earlier_run(training.work_dir, resume=False)  # One may have finished while this one was loading.
            if self.world.is_main:
                write_bytes(training.work_dir / CONFIG_NAME, (CONFIG_HEADER + self.cfg.pretty_text).encode())
            with self._running():
                self._fit(training)
                self.world.any(False)  # Rank 0 has written the checkpoint.
                self._test(training.final_test, training.work_dir / RESULTS_NAME)
        return self.model

    def test(self, testing: Testing | None = None, out: Path | None = None) -> dict[str, float]:
        """Test what `train` selected, or else `load_from`, or else the work dir's best.pth. Returns `metrics`."""
        if testing is None:
            given = self.config["load_from"] if self._training is None and not self.config["resume"] else None
            testing = Testing.of(self.config, self.world, Path(given or Path(self.work_dir, BEST)))
        self._use(testing, testing.remarks)
        with self._running(only_testing=True):
            return self._test(testing, out or new_test_folder(Path(self.work_dir)) / RESULTS_NAME).metrics

    def val(self) -> dict[str, float]:
        raise UserError(
            "Validation runs within train(), and its scores are in `validations`. Use test() for a checkpoint."
        )

    def load_checkpoint(self, filename: str, *arguments: object, **options: object) -> None:
        raise UserError(f"Set load_from={filename!r} in the config, before the runner is built.")

    def resume(self, filename: str, *arguments: object, **options: object) -> None:
        raise UserError(
            f"Set resume=True in the config, before the runner is built. It goes on from the work dir's {LAST}."
        )

    def save_checkpoint(
        self,
        out_dir: str,
        filename: str,
        file_client_args: None = None,
        save_optimizer: bool = True,
        meta: dict[str, int] | None = None,
        **unused: object,
    ) -> None:
        """Every rank must call it. Schedulers have no state to save, since resuming replays them."""
        if self._training is None:
            raise UserError("There is nothing to save before train() is called.")
        self.executor.readings.check()
        if self.world.is_main:
            checkpoint = self._training.checkpoint(
                meta["iter"] if meta and "iter" in meta else self.iter, self.best, save_optimizer
            )
            if checkpoint.iteration in (*self.validations, self.fitted_at):  # Otherwise it belongs to other weights.
                checkpoint.fitted = msgspec.json.decode(msgspec.json.encode(self.fitted))
            checkpoint.progress = {"validations": self.validations, "stopped": self.train_loop.stop_training}
            contents = checkpoint.contents() | {"meta": {"epoch": int(checkpoint.epochs), "iter": checkpoint.iteration}}
            self.call_hook("before_save_checkpoint", checkpoint=contents)
            Checkpoint.of_contents(contents).save(Path(out_dir) / filename)

    def has_hook_at(self, point: str) -> bool:
        return any(point in hook.get_triggered_stages() for hook in self._hooks_at_work())

    def call_hook(self, fn_name: str, **kwargs: Any) -> None:
        for hook in self._hooks_at_work():
            if hasattr(hook, fn_name):
                getattr(hook, fn_name)(self, **kwargs)

    def _hooks_at_work(self) -> list[Hook]:
        return [hook for hook in self.hooks if hook not in self._resting]

    def _use(self, parts: Testing, remarks: list[str]) -> None:
        self.executor = executor = parts.executor
        self.model, self.dataset = executor.model, parts.dataset
        self._trainable = _trainable(self.model)
        self._test_loop = TestLoop(self, parts.loader, parts.test_sets)
        graphs = ", CUDA graphs" if executor.uses_graphs else ""
        for line in [f"{self.world.ranks.size} × {self.world.device.type}, {executor.precision}{graphs}", *remarks]:
            self.logger.info(line)

    @contextmanager
    def _running(self, only_testing: bool = False) -> Iterator[None]:
        self._resting = [hook for hook in self.hooks if only_testing and not takes_part_in_tests(hook)]
        with memory_advice():
            self.call_hook("before_run")
            try:
                yield
            finally:
                self.call_hook("after_run")

    def _fit(self, training: Training) -> None:
        if (resumed := training.resumed) is not None:
            self._load(resumed, training.work_dir / LAST, resuming=True)
            for name, optimizer in self.executor.optimizers.items():
                optimizer.load_state_dict(resumed.optimizers[name])
            self.best, self.validations = resumed.best, resumed.progress.get("validations", {})
            self.fitted = fitted_for(resumed)
            replay_history(self, resumed.iteration)
            training.loop.iter, training.loop.stop_training = resumed.iteration, resumed.progress.get("stopped", False)
            training.resumed = None
        self.executor.compile_for(self.max_iters, training.loader.batch_size)
        if self.executor.is_compiled:
            self.logger.info("Layers are compiled as they are first used, which takes a few minutes")
        training.loop.run()

    def _load(self, checkpoint: Checkpoint, path: Path, resuming: bool = False) -> None:
        """Hooks may change what is loaded. On resuming, EMAHook takes the averaged weights and hands back the raw."""
        contents, self._resume = checkpoint.contents(), resuming
        self.call_hook("after_load_checkpoint", checkpoint=contents)
        load_strictly(self.model, contents["state_dict"], path)

    def _test(self, testing: Testing, out: Path) -> Results:
        checkpoint, dataset = Checkpoint.load(testing.path), testing.dataset
        self._load(checkpoint, testing.path)
        self.fitted = fitted_for(checkpoint, testing.config["model"])
        if self.fitted.chosen:
            self.model.choose(self.fitted.chosen)
        curve = wise_curve(testing.config, checkpoint)
        results = of_checkpoint(
            self.test_loop.run(curve), checkpoint, testing.path, self.model, dataset, testing.config
        )
        if self.model.choices:
            setting, value = self.model.chosen or self.model.choices[0]
            cause = "chosen on the selection set" if self.model.chosen else "since no selection set has chosen it"
            self.logger.info(f"The heads are mixed at {setting}={value}, {cause}")
        self.results = results = with_file_names(
            msgspec.structs.replace(results, precision=self.executor.precision), out
        )
        if self.world.is_main:
            save_with_predictions(results, testing.test_sets, self.test_loop.predictions, out)
            self.logger.info(f"Tested {testing.path} (iteration {checkpoint.iteration}); results are in {out}")
            if seen := [name for name in results.reported if (results.pretraining_overlap or {}).get(name)]:
                self.logger.warning(f"The starting weights were pre-trained on questions of: {', '.join(seen)}")
            print(as_text(results))
        return results

    def wrap_model(self, model_wrapper_cfg: object, model: nn.Module) -> nn.Module:
        """DistributedDataParallel knows one update a batch. The executor reduces the gradients itself."""
        return model

    def register_default_hooks(self, hooks: object = None) -> None:
        """MMEngine's would read the device on every step. `build_hooks` has those that the config asks for."""

    def get_hooks_info(self) -> str:
        return ", ".join(type(hook).__name__ for hook in self.hooks)

    def dump_config(self) -> None:
        """Left to `train`, since a runner that only tests must not replace a run's config."""

    def _log_env(self, env_cfg: object) -> None:
        """MMEngine's takes a second to ask the compilers for their versions."""
