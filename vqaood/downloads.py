"""Small public files and pretrained models, from a given path or else fetched once."""

import os
from pathlib import Path

from vqaood.errors import UserError, first_line

_GITHUB = "https://raw.githubusercontent.com"
_DETECTOR = f"{_GITHUB}/peteanderson80/bottom-up-attention/master/data/genome/1600-400-20"
# File name: (folder's address, SHA-256).
PUBLIC_FILES = {
    "objects_vocab.txt": (_DETECTOR, "d985096938db111f585a311ff0a2ee9092fbc325c3a619ac9622e57e5389722f"),
    "attributes_vocab.txt": (_DETECTOR, "19981b5a288f284c576545a21de78634f1a78c26b6949f7acf12b924739fdc66"),
    "all_ans.json": (
        f"{_GITHUB}/airsplay/lxmert/master/data/lxmert",
        "b860c6cd7b8fe3afa1e5308933664c37bc8728eff967e9845543169a06d012b8",
    ),
}
BERT = "google-bert/bert-base-uncased"
DEFAULT_EXTRACTOR = "facebook/dinov2-small"


def cache_dir() -> Path:
    return Path(os.environ.get("VQAOOD_CACHE") or Path.home() / ".cache" / "vqaood")


def public_file(name: str, given: str | None, setting: str) -> Path:
    """The user's copy if `given`, else the cached one, checked against its SHA-256."""
    if given is not None:
        return Path(given)
    import pooch

    folder, sha256 = PUBLIC_FILES[name]
    try:
        return Path(pooch.retrieve(f"{folder}/{name}", sha256, fname=name, path=cache_dir()))
    except (OSError, ValueError) as error:
        raise UserError(
            f"Could not download {folder}/{name} ({type(error).__name__}). "
            f"Put a copy in {cache_dir()}, or give its path as {setting}."
        ) from error


def model_file(source: str, *names: str) -> Path:
    """`source` if it is a file; else the first of `names` in that folder or huggingface.co model."""
    if Path(source).is_file():
        return Path(source)
    if Path(source).is_dir():
        for name in names:
            if (Path(source) / name).is_file():
                return Path(source) / name
        raise UserError(f"{source} holds no {' or '.join(names)}.")
    from huggingface_hub import hf_hub_download

    for name in names:
        try:
            return Path(hf_hub_download(source, name))
        except Exception as error:  # The hub's client raises many unrelated types.
            cause = first_line(error)
    raise UserError(f"{source!r} is no file or folder, and huggingface.co did not supply it: {cause}")
