import ast
import subprocess
import sys

from tests.helpers import ROOT

# A package may import those of a lower level. The modules at the top of vqaood/ are below them all.
LEVELS = {
    "__init__.py": 4,
    "apis": 3,
    "engine": 2,
    "reporting": 2,
    "visualization": 2,
    "models": 1,
    "datasets": 1,
    "evaluation": 1,
    "hardware": 0.5,
}


def test_imports_point_down():
    for path in (ROOT / "vqaood").rglob("*.py"):
        own = path.relative_to(ROOT / "vqaood").parts[0]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("vqaood."):
                other = node.module.split(".")[1]
                assert other == own or other not in LEVELS or LEVELS[other] < LEVELS.get(own, 0), (path, node.module)


def test_preparing_and_scoring_do_not_wait_for_torch(tmp_path):
    code = """
import pathlib, sys, vqaood.apis.prepare, vqaood.apis.evaluate, vqaood.apis.config
vqaood.apis.prepare.prepare_demo(pathlib.Path(sys.argv[1]), 20, 10)
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], cwd=ROOT, text=True).strip() == "False"
