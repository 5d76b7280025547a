import re
from pathlib import Path
from typing import Any

from mmengine import hooks as stock

from vqaood.errors import UserError
from vqaood.registry import HOOKS, Whole

_STATE = "checkpoint_hook"


@HOOKS.register_module()
class CheckpointHook(stock.CheckpointHook):
    """MMEngine's, which writes epoch_N.pth and the like beside `last.pth` and `best.pth`.

    It takes the settings that work with our checkpoints, and remembers its files across a resume.
    """

    def __init__(
        self,
        interval: int = -1,
        by_epoch: bool = True,
        save_optimizer: bool = True,
        save_param_scheduler: bool = True,
        out_dir: str | None = None,
        max_keep_ckpts: int = -1,
        save_last: bool = True,
        save_best: str | list[str] | None = None,
        rule: str | list[str] = "greater",
        filename_tmpl: str | None = None,
        save_begin: Whole = 0,
    ) -> None:
        if filename_tmpl is not None and not re.fullmatch(r"[^{}]*\{0?(:\d*d)?\}[^{}]*", filename_tmpl):
            raise UserError(
                f"filename_tmpl takes the number as {{}}, as in 'epoch_{{}}.pth', and is {filename_tmpl!r}."
            )
        super().__init__(
            interval, by_epoch, save_optimizer, save_param_scheduler, out_dir, max_keep_ckpts, save_last, save_best,
            rule, filename_tmpl=filename_tmpl, save_begin=save_begin,
        )  # fmt: skip

    def before_save_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        info = runner.message_hub.runtime_info
        checkpoint[_STATE] = {
            key: info[key] for key in info if key.startswith(("best_score", "best_ckpt", "keep_ckpt"))
        }

    def after_load_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        work_dir = Path(runner.work_dir)
        folder = work_dir if self.out_dir in (None, runner.work_dir) else Path(self.out_dir, work_dir.name)
        for key, value in checkpoint.get(_STATE, {}).items() if not runner.iter else ():
            # By name, or a run resumed from a copy would delete the original's best file.
            runner.message_hub.update_info(
                key, str(folder / Path(value).name) if key.startswith("best_ckpt") else value
            )
