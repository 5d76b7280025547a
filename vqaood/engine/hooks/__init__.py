from vqaood.engine.hooks.numbered_checkpoints import CheckpointHook
from vqaood.engine.hooks.progress import ProgressHook
from vqaood.engine.hooks.select_and_save import SelectAndSaveHook
from vqaood.engine.hooks.xggm_switch import XGGMSwitchHook

__all__ = ["CheckpointHook", "ProgressHook", "SelectAndSaveHook", "XGGMSwitchHook"]
