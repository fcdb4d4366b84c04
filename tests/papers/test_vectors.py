"""One contract for both places. No package archive has Qdrant's server, so a stand-in speaks its REST API."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from pydantic_core import to_jsonable_python

from appliance.papers.vectors import NoVectors, opened


def _result(qdrant, method, path, body):
    """The client's own models check each request, and its local mode answers."""
    from qdrant_client import models

    space, route = re.fullmatch(r"/collections(?:/([^/?]+))?([^?]*).*", path).groups()
    match method, route:
        case "GET", "":
            return qdrant.get_collections()
        case "PUT", "":
            return qdrant.create_collection(space, models.CreateCollection(**body).vectors)
        case "DELETE", "":
            return qdrant.delete_collection(space)
        case "PUT", "/points":
            return qdrant.upsert(space, models.PointsList(**body).points)
        case "POST", "/points":
            return qdrant.retrieve(space, models.PointRequest(**body).ids)
        case "POST", "/points/delete":
            return qdrant.delete(space, models.PointIdsList(**body))
        case "POST", "/points/query":
            return qdrant.query_points(space, models.QueryRequest(**body).query, limit=body["limit"])


@pytest.fixture
def server():
    from qdrant_client import QdrantClient

    qdrant = QdrantClient(":memory:")

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or b"{}")
            allowed = self.headers["api-key"] == "key"
            result = allowed and _result(qdrant, self.command, self.path, body)
            self.send_response(200 if allowed else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"result": to_jsonable_python(result), "status": "ok"}).encode())

        do_GET = do_PUT = do_POST = do_DELETE = answer

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


@pytest.fixture(params=["folder", "server"])
def either_place(request, monkeypatch):
    if request.param == "server":
        monkeypatch.setenv("APPLIANCE_QDRANT_URL", request.getfixturevalue("server"))
        monkeypatch.setenv("APPLIANCE_QDRANT_KEY", "key")


def test_vectors_are_kept_found_replaced_and_removed(either_place, store):
    with opened(store) as held:
        assert (held.nearest("a", [1, 0], 3), held.present("a", ["x"])) == ([], set())
        held.put("a", {"east": [1, 0], "north": [0, 5], "west": [1, 1]})
        held.put("a", {"west": [-1, 0]})
        held.put("b", {"up": [0, 0, 1]})
    with opened(store) as held:
        assert held.nearest("a", [2, 1], 5) == ["east", "north", "west"]
        held.remove("a", ["east", "unknown"])
        held.drop("b")
    with opened(store) as held:
        assert (held.present("a", ["east", "west"]), held.spaces()) == ({"west"}, ["a"])


def test_callers_take_turns_at_a_folder_that_qdrant_locks(store):
    def put(number):
        with opened(store) as held:
            held.put("a", {str(number): [1, number]})

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(put, range(6)))
    with opened(store) as held:
        assert len(held.nearest("a", [1, 0], 10)) == 6


def test_a_wrong_key_a_dead_server_and_a_damaged_folder_are_each_named(server, store, monkeypatch):
    (store.root / "vectors").mkdir()
    (store.root / "vectors/meta.json").write_text("{")
    monkeypatch.setenv("APPLIANCE_QDRANT_KEY", "wrong")
    urls = {"APPLIANCE_QDRANT_KEY": server, "does not answer": "http://127.0.0.1:1", "is damaged": ""}
    for words, url in urls.items():
        monkeypatch.setenv("APPLIANCE_QDRANT_URL", url)
        with pytest.raises(NoVectors, match=words), opened(store) as held:
            held.spaces()
