"""A pretrained vision-language model's files. Code that comes with a model is never run."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from vqaood.errors import UserError, examples, first_line
from vqaood.io.hub import model_file
from vqaood.io.model_families import FAMILIES, IMAGE, QUESTION
from vqaood.io.reading import read_plain

_SETTINGS = ["*.json", "*.txt", "*.model", "*.jinja"]
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")


@contextmanager
def loading(name: object, kind: str) -> Iterator[None]:
    from transformers.utils import logging

    logging.set_verbosity_error()  # It lists unused weights as if they were a fault.
    logging.disable_progress_bar()
    try:
        yield
    except ImportError as error:
        raise UserError(f"{name} needs another package: {' '.join(str(error).split())}") from error
    except Exception as error:  # A damaged file surfaces as almost any type.
        if isinstance(error, UserError):
            raise
        raise UserError(f"{name} cannot be loaded as {kind}: {first_line(error)}") from error


class BaseModel:
    """`name` is a folder, or a model on huggingface.co."""

    def __init__(self, name: str, revision: str | None = None) -> None:
        self.name, self._is_local = name, Path(name).is_dir()
        self.folder = model_file(name, "config.json", revision=revision).parent
        self.revision = None if self._is_local else self.folder.name
        kind = read_plain(self.folder / "config.json", dict[str, Any]).get("model_type")
        if kind not in FAMILIES:
            raise UserError(
                f"{name} is of the family {kind!r}, which is not supported. These are: {', '.join(FAMILIES)}."
            )
        self.family = FAMILIES[kind]
        self._fetch(_SETTINGS)

    @cached_property
    def checksum(self) -> str:
        """Of its weights, so the same in the hub's cache and in a folder."""
        return hashlib.sha256(" ".join(map(_digest, self._weights)).encode()).hexdigest()[:16]

    def identity(self) -> dict[str, Any]:
        return {"name": self.name, "revision": self.revision, "checksum": self.checksum}

    @cached_property
    def processor(self) -> Any:
        from transformers import AutoProcessor

        with loading(self.name, "a processor"):
            return AutoProcessor.from_pretrained(self.folder, trust_remote_code=False)

    @cached_property
    def config(self) -> Any:
        from transformers import AutoConfig

        with loading(self.name, "a model"):
            return AutoConfig.from_pretrained(self.folder, trust_remote_code=False)

    def load(self, with_weights: bool = True) -> Any:
        """transformers' own model, in the precision of its files."""
        import transformers

        with loading(self.name, "a model"):
            kind = getattr(transformers, self.family.model_class)
            if not (with_weights and self._weights):
                return getattr(kind, "from_config", kind)(self.config)
            model, report = kind.from_pretrained(
                self.folder, dtype="auto", trust_remote_code=False, output_loading_info=True
            )
        if missing := sorted(report["missing_keys"]):
            raise UserError(
                f"{self.name} lacks {len(missing)} weights of a {type(model).__name__}: {examples(missing, 3)}."
            )
        return model

    def text_around(self, prompt: str) -> str:
        """What its processor is given, for one image and `prompt`."""
        if not getattr(self.processor, "chat_template", None) or IMAGE not in self.family.template:
            return self.family.template.replace(QUESTION, prompt)
        content = [{"type": "image"}, {"type": "text", "text": prompt}]
        return self.processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)

    def after_image(self, texts: list[str]) -> list[list[int]]:
        """The tokens of what `text_around` gave, from after the image's place if they have one."""
        encoded = self.processor.tokenizer([text + self.family.closing for text in texts])["input_ids"]
        image = getattr(self.config, "image_token_id", None) if IMAGE in self.family.template else None
        return [ids if image is None else ids[ids.index(image) + 1 :] for ids in encoded]

    @cached_property
    def _weights(self) -> list[Path]:
        for pattern in _WEIGHTS:
            self._fetch([pattern])
            if files := sorted(self.folder.glob(pattern)):
                return files
        raise UserError(f"{self.name} holds no weights: there is no {' or '.join(_WEIGHTS)}.")

    def _fetch(self, patterns: list[str]) -> None:
        from huggingface_hub import snapshot_download

        if not self._is_local:
            with loading(self.name, "a model"):
                snapshot_download(self.name, revision=self.revision, allow_patterns=patterns, ignore_patterns="*/*")


def open_base_model(name: str, trained_on: Mapping[str, Any] | None = None) -> BaseModel:
    """`trained_on` is the identity of the one that some weights belong to. Any other is refused."""
    revision = trained_on["revision"] if trained_on and trained_on["name"] == name else None
    stamps = [(path.name, path.stat().st_mtime_ns) for path in sorted(Path(name).glob("*.*"))]
    base = _opened(name, revision, (str(Path(name).resolve()), *stamps))
    if trained_on and base.checksum != trained_on["checksum"]:
        raise UserError(
            f"These weights were tuned from {trained_on['name']} with checksum {trained_on['checksum']}, and {name} "
            f"has {base.checksum}. Set model.backbone.pretrained to a copy of that very model."
        )
    return base


@cache
def _opened(name: str, revision: str | None, files: object) -> BaseModel:
    """Once a process, unless a folder's `files` change."""
    return BaseModel(name, revision)


def _digest(path: Path) -> str:
    if (stored := path.resolve()).parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", stored.name):
        return stored.name  # The hub's cache names a large file by this very digest.
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
