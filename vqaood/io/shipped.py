"""Where the configs and tools are: inside the package once installed, and beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
ROOT = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parent
CONFIGS, TOOLS = ROOT / "configs", ROOT / "tools"
_SCOPE = "vqaood::"


def find_config(name: str | Path, folder: Path = Path()) -> Path:
    """A file of the user's own, from `folder`; or else a shipped one, as configs/NAME or vqaood::NAME."""
    if str(name).startswith(_SCOPE):
        return CONFIGS / str(name).removeprefix(_SCOPE)
    own = folder / name
    return ROOT / name if not own.exists() and Path(name).parts[:1] == ("configs",) and (ROOT / name).is_file() else own
