from vqaood.engine.hooks.checkpoint import SelectAndSaveHook
from vqaood.engine.hooks.progress import ProgressHook
from vqaood.engine.hooks.switch import XGGMSwitchHook

__all__ = ["ProgressHook", "SelectAndSaveHook", "XGGMSwitchHook"]
