"""Downloading a file, so that an interrupted transfer resumes and a wrong one is never kept."""

import hashlib
from pathlib import Path

import requests
from filelock import FileLock
from tqdm import tqdm

from vqaood.errors import UserError

_TIMEOUT_SECONDS = 60
_PARTIAL_CONTENT, _RANGE_PAST_END = 206, 416


def fetch(url: str, path: Path, sha256: str | None = None) -> Path:
    """A file that is already at `path` is only checked."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            if not path.exists():  # Another process may have held the lock.
                _download(url, path, sha256)
    elif not _matches(path, sha256):
        raise UserError(f"{path} is not the published file: its SHA-256 differs. Delete it to fetch it again.")
    return path


def _download(url: str, path: Path, sha256: str | None) -> None:
    part, version = (path.with_name(f"{path.name}.{suffix}") for suffix in ("part", "part-version"))
    try:
        _transfer(url, part, version)
    except requests.RequestException as error:
        cause = f"HTTP {error.response.status_code}" if error.response is not None else type(error).__name__
        kept = " Run the command again to go on from where it stopped." if part.exists() else ""
        raise UserError(f"Could not download {url} ({cause}).{kept}") from error
    version.unlink(missing_ok=True)
    if not _matches(part, sha256):
        part.unlink()
        raise UserError(f"{url} gave another file than the published one: its SHA-256 differs.")
    part.replace(path)


def _transfer(url: str, part: Path, version: Path) -> None:
    # Ranges count the bytes as sent, so they must not be compressed on the way.
    headers = {"Accept-Encoding": "identity"}
    if part.exists() and version.exists() and version.read_text():
        # If the file has changed since, the server sends all of it.
        headers |= {"Range": f"bytes={part.stat().st_size}-", "If-Range": version.read_text()}
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        if response.status_code == _RANGE_PAST_END and "Range" in headers:
            part.unlink()
            return _transfer(url, part, version)
        response.raise_for_status()
        if "text/html" in response.headers.get("Content-Type", ""):
            raise UserError(f"{url} gave a web page, not the file.")
        with part.open("ab" if response.status_code == _PARTIAL_CONTENT else "wb") as file:
            version.write_text(response.headers.get("ETag") or response.headers.get("Last-Modified", ""))
            total = file.tell() + int(response.headers.get("Content-Length", 0))
            with tqdm(
                desc=part.stem, total=total, initial=file.tell(), unit="B", unit_scale=True, disable=None
            ) as progress:
                for chunk in response.iter_content(1 << 16):
                    progress.update(file.write(chunk))
    return None


def _matches(path: Path, sha256: str | None) -> bool:
    with path.open("rb") as file:
        return sha256 is None or hashlib.file_digest(file, "sha256").hexdigest() == sha256
