"""`vqaood TOOL ...` runs the same tools as a checkout's tools/ folder."""

import os
import runpy
import sys
from argparse import REMAINDER, ArgumentParser, RawDescriptionHelpFormatter

from vqaood import __version__
from vqaood.io.shipped import TOOLS

_TOOLS = {
    "prepare_data": "turn files into a feature store and a prepared folder",
    "train": "train a config, then test it",
    "test": "test a checkpoint, or answer an evaluation server's questions",
    "predict": "ask a checkpoint questions",
    "export": "write a prepared folder's questions for another model",
    "evaluate": "score any model's predictions, and make them a run",
    "reference": "score the training prior, and its inverse",
    "sweep": "run a grid of configs and seeds",
    "report": "make tables and figures from runs",
    "convert": "convert a published checkpoint",
    "benchmark": "time vqaood on this machine",
    "dist_train": "train on several GPUs",
    "dist_test": "test on several GPUs",
    "slurm_train": "train under Slurm",
}


def main() -> None:
    listing = "\n".join(f"  {name:<14}{purpose}" for name, purpose in _TOOLS.items())
    parser = ArgumentParser("vqaood", epilog=f"tools:\n{listing}", formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("tool", choices=_TOOLS, metavar="TOOL")
    parser.add_argument("options", nargs=REMAINDER, help="see `vqaood TOOL --help`")
    args = parser.parse_args()
    if (script := TOOLS / f"{args.tool}.sh").exists():
        os.execvpe("bash", ["bash", str(script), *args.options], os.environ | {"PYTHON": sys.executable})
    sys.argv = [f"vqaood {args.tool}", *args.options]
    runpy.run_path(str(TOOLS / f"{args.tool}.py"))["main"]()


if __name__ == "__main__":
    main()
