from functools import cache

import pytest
import torch

from tests.helpers import run_tool, save_vision_model, write_lines, write_pictures
from tests.tiny_models import save_tiny_model
from vqaood.apis.prepare import prepare_demo
from vqaood.engine.execution.world import World


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def world(request):
    return World(torch.device(request.param))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VQAOOD_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def demo_root(tmp_path_factory):
    """A small copy of the built-in data. Tests must not change it."""
    root = tmp_path_factory.mktemp("demo")
    prepare_demo(root, train_scenes=100, test_scenes=44)
    return root


@pytest.fixture(scope="session")
def own(tmp_path_factory):
    """Plain coloured pictures and one unsplit CSV, prepared by the tool into data/."""
    folder = tmp_path_factory.mktemp("own")
    rows = write_pictures(folder, range(150))
    table = write_lines(folder / "all.csv", ["Photo;Question;Answer", *map(";".join, rows)])
    questions = ["--train", table, "--split", "changing-priors", "--columns", "image=photo"]
    images = ["--images", folder, "--extractor", save_vision_model(folder / "model", "dinov2"), "--grid", 2]
    printed = run_tool("prepare_data.py", "custom", *questions, *images, "--out", folder / "data").stdout
    assert "derived from the opening words" in printed
    return folder


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Gives the folder of a family's."""
    return cache(lambda family: save_tiny_model(tmp_path_factory.mktemp(family), family))
