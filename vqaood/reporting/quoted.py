import msgspec


class Quoted(msgspec.Struct, forbid_unknown_fields=True):
    """Published scores, shown under the measured ones of the same benchmark and protocol."""

    source: str
    benchmark: str
    protocol: str
    columns: list[str]
    rows: dict[str, list[float]]  # A short row lacks the last columns.
