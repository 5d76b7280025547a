"""Convert a published checkpoint into one that test.py takes."""

from pathlib import Path

from vqaood.errors import UserError
from vqaood.io.public_files import require_files
from vqaood.runs.conversion import converted


def convert(weights: Path, answers: Path, out: Path, vocabulary: str | None = None, heads: int = 12) -> str:
    """`vocabulary` is RMLVQA's dictionary file, or LXMERT's word pieces if they are not BERT's."""
    require_files([weights, answers])
    if out.exists():
        raise UserError(f"{out} exists. Choose another --out.")
    checkpoint = converted(weights, answers, vocabulary, heads)
    checkpoint.save(out)
    parts = " + ".join(part["type"] for part in checkpoint.config["model"].values())
    return f"{out}: {parts}, {len(checkpoint.spec['answers']):,} answers"
