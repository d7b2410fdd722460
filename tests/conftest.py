import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import settings

import inasmuch

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

SMALL = "distilbert/distilgpt2"
# Without a mirror the public sets come from GitHub, which a test run should not depend on.
needs_mirror = pytest.mark.skipif(not os.environ.get("INASMUCH_MIRROR"), reason="set INASMUCH_MIRROR")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INASMUCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("INASMUCH_DEVICE", "cpu")
        patch.setenv("MPLBACKEND", "Agg")
        yield


@pytest.fixture(scope="session")
def scorer():
    return inasmuch.Scorer(SMALL, cache=False, progress=False)


@pytest.fixture
def write(tmp_path):
    def write(content, name="items.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def serve():
    """Start a loopback server that answers with `respond(path, body) -> (status, bytes)`, and give its URL."""
    servers = []

    def serve(respond):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, body = respond(self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()
