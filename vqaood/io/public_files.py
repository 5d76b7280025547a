"""The public files that the benchmarks need, and where they are."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from vqaood.errors import UserError

# How many names the bottom-up detector has for objects and for attributes.
DETECTOR_CLASSES = {"object_ids": 1600, "attribute_ids": 400}


class PublicFile(NamedTuple):
    url: str
    sha256: str | None = None

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


class Source(NamedTuple):
    files: list[PublicFile]
    holds: tuple[str, ...]  # How the names of the files, or of those inside them, start.
    otherwise: str = ""


_GITHUB = "https://raw.githubusercontent.com"
_DETECTOR = f"{_GITHUB}/peteanderson80/bottom-up-attention/master/data/genome/1600-400-20"
_LXMERT = "https://nlp.cs.unc.edu/data/lxmert_data"
_LXMERT_MIRRORS = "The README of github.com/airsplay/lxmert lists mirrors."
SOURCES = {
    "vqa2": Source(
        [
            PublicFile(f"https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa/v2_{part}_{split}_mscoco.zip")
            for part in ("Questions", "Annotations")
            for split in ("Train", "Val")
        ],
        ("v2_",),
    ),
    "vqacp": Source(
        [
            PublicFile(f"https://computing.ece.vt.edu/~aish/vqacp/vqacp_v2_{split}_{part}.json")
            for split in ("train", "test")
            for part in ("questions", "annotations")
        ],
        ("vqacp_",),
        "That host is reported dead. `prepare_data.py vqacp --vqa2 ... --test-ids ...` rebuilds the split from VQA v2.",
    ),
    "gqa": Source([PublicFile("https://downloads.cs.stanford.edu/nlp/data/gqa/questions1.2.zip")], ("train_balanced",)),
    "gqaood": Source(
        [
            PublicFile(f"{_GITHUB}/gqa-ood/GQA-OOD/master/data/ood_{part}.json")
            for part in ("val_tail", "testdev_head", "testdev_tail")
        ],
        ("ood_",),
        "They are under data/ in github.com/gqa-ood/GQA-OOD.",
    ),
    "coco-features": Source(
        [PublicFile(f"{_LXMERT}/mscoco_imgfeat/{split}2014_obj36.zip") for split in ("train", "val")],
        ("train2014_obj36", "val2014_obj36"),
        _LXMERT_MIRRORS,
    ),
    "gqa-features": Source(
        [PublicFile(f"{_LXMERT}/vg_gqa_imgfeat/{part}_obj36.zip") for part in ("vg_gqa", "gqa_testdev")],
        ("vg_gqa_obj36", "gqa_testdev_obj36"),
        _LXMERT_MIRRORS,
    ),
    "bottom-up-features": Source(
        [PublicFile("https://storage.googleapis.com/up-down-attention/trainval_36.zip")],
        ("trainval_",),
        "That host is reported dead. The READMEs of github.com/GeraldHan/GGE and chojw/genb list HDF5 mirrors.",
    ),
    "glove": Source([PublicFile("https://huggingface.co/stanfordnlp/glove/resolve/main/glove.6B.zip")], ("glove.6B",)),
    "names": Source(
        [
            PublicFile(
                f"{_DETECTOR}/objects_vocab.txt", "d985096938db111f585a311ff0a2ee9092fbc325c3a619ac9622e57e5389722f"
            ),
            PublicFile(
                f"{_DETECTOR}/attributes_vocab.txt", "19981b5a288f284c576545a21de78634f1a78c26b6949f7acf12b924739fdc66"
            ),
            PublicFile(
                f"{_GITHUB}/airsplay/lxmert/master/data/lxmert/all_ans.json",
                "b860c6cd7b8fe3afa1e5308933664c37bc8728eff967e9845543169a06d012b8",
            ),
        ],
        ("objects_vocab", "attributes_vocab", "all_ans"),
    ),
}


def require_files(paths: Iterable[Path]) -> None:
    """Report all the missing files at once, with where to get those that are public."""
    missing = [path for path in paths if not path.exists()]
    lines = [f"{path} does not exist." for path in missing]
    for name, source in SOURCES.items():
        if any(path.name.startswith(source.holds) for path in missing):
            folder = source.files[0].url.rpartition("/")[0]
            lines.append(
                f"`prepare_data.py download {name}` fetches such files from {folder}/. {source.otherwise}".strip()
            )
    if lines:
        raise UserError("\n".join(lines))


def cache_dir() -> Path:
    return Path(os.environ.get("VQAOOD_CACHE") or Path.home() / ".cache" / "vqaood")


def public_file(name: str, given: str | None, setting: str) -> Path:
    """One of the small name lists: the user's copy if `given`, or else a cached one."""
    if given is not None:
        return Path(given)
    from vqaood.io.transfer import fetch

    (file,) = (file for file in SOURCES["names"].files if file.name == name)
    try:
        return fetch(file.url, cache_dir() / name, file.sha256)
    except UserError as error:
        raise UserError(f"{error} Put a copy in {cache_dir()}, or give its path as {setting}.") from error
