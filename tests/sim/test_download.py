import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from todflow_sim.errors import InputError
from todflow_sim.readers import download as downloads

FILES = {"train/schema.json": b"[]", "train/dialogues_001.json": b"[ ]", "dev/schema.json": b"[\n]"}


@pytest.fixture
def server(monkeypatch, tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.removeprefix("/someone/corpus/abc123/")
            server.requests.append(path)
            self.send_response(200 if path in server.files else 404)
            self.end_headers()
            self.wfile.write(server.files.get(path, b""))

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.requests = dict(FILES), []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    pin = downloads.Pin("someone/corpus", "abc123", {path: downloads.git_blob_id(data) for path, data in FILES.items()})
    monkeypatch.setattr(downloads, "pins", lambda: {"sgd": pin})
    monkeypatch.setenv("TODFLOW_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("TODFLOW_CACHE", str(tmp_path))
    yield server
    server.shutdown()
    server.server_close()


def test_blob_ids_are_gits():
    assert downloads.git_blob_id(b"") == "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


def test_both_corpora_are_pinned():
    pins = downloads.pins()
    assert "train/schema.json" in pins["sgd"].git_blob_ids
    assert "data/multiwoz/train.json.zip" in pins["multiwoz"].git_blob_ids


def test_downloads_once(server):
    folder = downloads.download("sgd")
    assert {path: (folder / path).read_bytes() for path in FILES} == FILES
    assert downloads.download("sgd") == folder
    assert len(server.requests) == len(FILES)


def test_a_changed_file_is_refused_and_the_next_try_fetches_only_what_is_missing(server, tmp_path):
    server.files["dev/schema.json"] = b"changed"
    with pytest.raises(InputError, match=r"dev/schema\.json is not the pinned file"):
        downloads.download("sgd")
    assert not (tmp_path / "downloads" / "sgd-abc123").exists()
    server.files, server.requests[:] = FILES, []
    assert (downloads.download("sgd") / "dev/schema.json").read_bytes() == FILES["dev/schema.json"]
    assert server.requests == ["dev/schema.json"]


def test_offline_says_how_to_pass_the_data(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match="--data PATH"):
        downloads.download("sgd")
