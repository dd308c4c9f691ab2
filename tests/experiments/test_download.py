import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from camdot.common.errors import DataError
from camdot.simulations.datasets import download as downloading
from camdot.simulations.datasets import office_caltech as data
from camdot.simulations.datasets.download import Wanted, download
from camdot.simulations.runtime.processes import free_port

CONTENTS = {"a": b"first", "b": b"second"}
FILES = [Wanted(f"x/{n}", f"y/{n}", hashlib.sha256(c).hexdigest()) for n, c in CONTENTS.items()]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path)
        self.send_response(404 if content is None else 200)
        self.end_headers()
        self.wfile.write(content or b"")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.files = [], {f"/v1/x/{n}": c for n, c in CONTENTS.items()}
        server.address = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_only_what_is_missing_or_damaged_is_fetched_again(server, tmp_path):
    download(server.address, tmp_path, FILES)
    download(server.address, tmp_path, FILES)
    assert len(server.asked) == 2
    (tmp_path / "y/b").write_bytes(b"sec")
    download(server.address, tmp_path, FILES)
    assert server.asked[2:] == ["/v1/x/b"]
    assert {path.name: path.read_bytes() for path in (tmp_path / "y").iterdir()} == CONTENTS


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"other", "wrong checksum"), (None, "status 404"), (b"x" * 101, "over 100 bytes")],
)
def test_a_bad_file_is_named_and_not_kept(server, tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(downloading, "MAX_FILE_BYTES", 100)
    server.files["/v1/x/b"] = content
    with pytest.raises(DataError, match=f"/v1/x/b: .*{message}"):
        download(server.address, tmp_path, FILES)
    assert [path.name for path in (tmp_path / "y").iterdir()] == ["a"]


def test_no_connection_suggests_data(server, tmp_path):
    with pytest.raises(DataError, match="--data"):
        download(f"http://127.0.0.1:{free_port()}", tmp_path, FILES)


def test_surf_is_downloaded_to_the_cache(server, real_data, tmp_path, monkeypatch):
    mats = (real_data / "office-caltech/surf").iterdir()
    server.files = {f"/v1/features/surf/{path.name}": path.read_bytes() for path in mats}
    monkeypatch.setattr(data, "ADDRESS", server.address)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    sites = data.read_sites(data.fetch("surf"), "surf")
    assert [len(rows) for rows, _ in sites.values()] == [958, 1123, 157, 295]


def test_the_checksums_are_those_of_all_the_pictures(real_data):
    folder = real_data / "office-caltech"
    assert {folder / file.remote: file.sha256 for file in data.published_files("images")} == {
        path: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.glob("images/*/*/*")
    }
