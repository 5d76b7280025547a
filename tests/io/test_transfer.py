import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.helpers import run_tool
from vqaood.apis.download import download
from vqaood.errors import UserError
from vqaood.io.public_files import SOURCES, PublicFile, Source, public_file
from vqaood.io.transfer import fetch

CONTENTS = bytes(range(256)) * 2000
SHA256 = hashlib.sha256(CONTENTS).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if "missing" in self.path:
            return self.send_error(404)
        resumes = server.ranges and self.headers.get("If-Range") == server.etag
        start = int(self.headers["Range"][6:-1]) if resumes else 0
        server.starts.append(start)
        self.send_response(206 if resumes else 200)
        self.send_header("Content-Type", "text/html" if "login" in self.path else "application/zip")
        self.send_header("Content-Length", len(CONTENTS) - start)
        self.send_header("ETag", server.etag)
        self.end_headers()
        self.wfile.write(CONTENTS[start : server.cut_at])
        return None

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.ranges, server.etag, server.cut_at, server.starts = True, '"first"', None, []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "change", [{}, {"ranges": False}, {"etag": '"second"'}], ids=["resumes", "no ranges", "new file"]
)
def test_a_cut_transfer_ends_whole(server, tmp_path, change):
    server.cut_at = 300_000
    with pytest.raises(UserError, match="Run the command again"):
        fetch(f"{server.url}/a.zip", tmp_path / "a.zip", SHA256)
    assert not (tmp_path / "a.zip").exists()
    vars(server).update(change, cut_at=None)
    for _ in range(2):
        assert fetch(f"{server.url}/a.zip", tmp_path / "a.zip", SHA256).read_bytes() == CONTENTS
    assert len(server.starts) == 2 and (server.starts[1] > 0) == (not change)


@pytest.mark.parametrize(
    ("name", "message"), [("a.zip", "SHA-256 differs"), ("login", "a web page"), ("missing", "HTTP 404")]
)
def test_a_wrong_file_is_not_kept(server, tmp_path, name, message):
    with pytest.raises(UserError, match=message):
        fetch(f"{server.url}/{name}", tmp_path / name, "0" * 64)
    assert not list(tmp_path.glob(f"{name}*"))


def test_all_failures_are_reported_and_the_rest_is_fetched(server, tmp_path, monkeypatch):
    files = [PublicFile(f"{server.url}/{name}") for name in ("missing1", "good.zip", "missing2")]
    monkeypatch.setitem(SOURCES, "vqacp", Source(files, (), "Try a mirror."))
    with pytest.raises(UserError, match="(?s)missing1.*missing2.*Try a mirror"):
        download(["vqacp"], tmp_path)
    assert (tmp_path / "good.zip").read_bytes() == CONTENTS


def test_name_lists_are_cached_or_the_user_is_told_where_to_put_them(server, tmp_path, monkeypatch):
    monkeypatch.setenv("VQAOOD_CACHE", str(tmp_path))
    files = [PublicFile(f"{server.url}/{name}", SHA256) for name in ("names.txt", "missing.txt")]
    monkeypatch.setitem(SOURCES, "names", Source(files, ()))
    assert public_file("names.txt", None, "a.setting") == tmp_path / "names.txt"
    with pytest.raises(UserError, match="or give its path as a.setting"):
        public_file("missing.txt", None, "a.setting")


def test_missing_files_are_reported_together_with_their_source(tmp_path):
    files = ["--train", "vqacp_v2_train_questions.json", "--test", "mine.json", "--features", "coco.h5"]
    message = run_tool("prepare_data.py", "vqacp", *files, "--out", "out", fails=True, cwd=tmp_path).stderr
    assert message.count("does not exist") == 3 and "prepare_data.py download vqacp" in message
