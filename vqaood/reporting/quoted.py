"""Published scores."""

from pathlib import Path

import msgspec

from vqaood.errors import UserError
from vqaood.io.config_files import read_config_file


class Quoted(msgspec.Struct, forbid_unknown_fields=True):
    """Published scores, shown under the measured ones of the same benchmark and protocol."""

    source: str
    benchmark: str
    protocol: str
    columns: list[str]
    rows: dict[str, list[float]]  # A short row lacks the last columns.


def read_quoted(path: Path) -> list[Quoted]:
    try:
        return msgspec.convert(read_config_file(path).get("quoted"), list[Quoted])
    except msgspec.ValidationError as error:
        raise UserError(f"{path} has no list `quoted` of published scores: {error}.") from error
