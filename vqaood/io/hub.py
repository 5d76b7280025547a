"""Pretrained models, from a folder or from huggingface.co."""

from pathlib import Path

from vqaood.errors import UserError, first_line

BERT = "google-bert/bert-base-uncased"


DEFAULT_EXTRACTOR = "facebook/dinov2-small"


def model_file(source: str, *names: str, revision: str | None = None) -> Path:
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
            return Path(hf_hub_download(source, name, revision=revision))
        except Exception as error:  # The hub's client raises many unrelated types.
            cause = first_line(error)
    raise UserError(f"{source!r} is no file or folder, and huggingface.co did not supply it: {cause}")
