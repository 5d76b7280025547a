import ast
import subprocess
import sys

from tests.helpers import ROOT

# A room may import those in the rows below it, and none in its own.
ROOMS = [
    {"__init__", "__main__"},
    {"apis"},
    {"sweeps"},
    {"reporting"},
    {"engine"},
    {"preparation"},
    {"runs"},
    {"models", "datasets", "evaluation"},
    {"hardware", "io"},
    {"structures", "registry"},
    {"errors"},
]
DEPTH = {room: depth for depth, row in enumerate(ROOMS) for room in row}


def imported_rooms(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            for name in node.names:
                package, *rest = f"{getattr(node, 'module', '')}.{name.name}".strip(".").split(".")
                if package == "vqaood" and rest != ["__version__"]:
                    yield rest[0]


def test_imports_point_down():
    for path in (ROOT / "vqaood").rglob("*.py"):
        own = path.relative_to(ROOT / "vqaood").parts[0].removesuffix(".py")
        for other in imported_rooms(path):
            assert other == own or DEPTH[other] > DEPTH[own], f"{path} imports {other}"


def test_the_tests_and_the_architecture_page_have_every_room():
    page = (ROOT / "docs/architecture.md").read_text()
    for room in (path.parent.name for path in (ROOT / "vqaood").glob("*/__init__.py")):
        assert room in DEPTH and f"`{room}/`" in page and list((ROOT / "tests" / room).glob("test_*.py")), room


def test_preparing_and_scoring_do_not_wait_for_torch(tmp_path):
    code = """
import pathlib, sys, vqaood.apis.prepare, vqaood.apis.evaluate, vqaood.apis.config
vqaood.apis.prepare.prepare_demo(pathlib.Path(sys.argv[1]), 20, 10)
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], cwd=ROOT, text=True).strip() == "False"
