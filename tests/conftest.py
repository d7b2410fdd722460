import gc
import io
import os
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pandas as pd
import pytest
from hypothesis import settings

import inasmuch
from inasmuch._cli import main
from inasmuch._run import old_copies, runner
from inasmuch._run.kernel import Kernel

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

SMALL = "distilbert/distilgpt2"
INPUTS = Path(__file__).with_name("inputs")
SIZES = {
    "vocab_size": 2500,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.3,
}
GROUPED = SIZES | {"num_key_value_heads": 2, "intermediate_size": 48, "head_dim": 8}
# Without a mirror the public sets come from GitHub, which a test run should not depend on.
needs_mirror = pytest.mark.skipif(not os.environ.get("INASMUCH_MIRROR"), reason="set INASMUCH_MIRROR")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INASMUCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("INASMUCH_DEVICE", "cpu")
        patch.setenv("MPLBACKEND", "Agg")
        yield


@pytest.fixture
def frozen():
    """statsmodels collects garbage in every Holm correction, which is slow once torch is loaded."""
    gc.freeze()
    yield
    gc.unfreeze()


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
def score(capsysbinary):
    """The table that `inasmuch score` writes for a file of tests/inputs or any other, or its message if it stops."""

    def score(file, *flags):
        failed = main(["score", str(INPUTS / file), "--model", SMALL, *flags])
        out, err = capsysbinary.readouterr()
        return err.decode() if failed else pd.read_csv(io.BytesIO(out))

    return score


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


@pytest.fixture(scope="session")
def kernel():
    """Gives the one kernel, as a sweep would reuse it. A change of environment or directory restarts it."""
    kept, started_in = Kernel(), []

    def kernel():
        now = [Path.cwd(), dict(os.environ, PYTEST_CURRENT_TEST="")]
        if now != started_in:
            kept.stop()
            started_in[:] = now
        return kept

    yield kernel
    kept.stop()


@pytest.fixture
def run(tmp_path, kernel):
    def run(notebook, **parameters):
        out, given = tmp_path / "out" / Path(notebook).stem, {name: str(value) for name, value in parameters.items()}
        report = runner.run(str(notebook), given, out, kernel()).read_text()
        ours = (Path(__file__).parents[1] / "lib" / "inasmuch" / "results" / "items.js").read_text("utf-8")
        report = report.replace(f"<script>{ours}</script>", "")
        assert not re.search(r"<script(?! type=\"application/json\">)|<link|src=\"(?!data:)|\w+Warning", report)
        assert str(tmp_path) not in report and str(Path(__file__).parents[1]) not in report
        outputs = [
            o for path in out.glob("*.ipynb") for c in nbformat.read(path, 4).cells for o in c.get("outputs", [])
        ]
        assert not any(re.search(r"\w(?<!Inasmuch)Warning: ", output.get("text", "")) for output in outputs)
        for picture in out.glob("*.png"):
            assert picture.with_suffix(".pdf").is_file() and picture.with_suffix(".csv").is_file()
        return lambda name: pd.read_csv(out / f"{name}.csv") if "." not in name else (out / name).read_text()

    return run


@pytest.fixture
def cell(tmp_path, monkeypatch):
    """Run cells in this process as Jupyter does, and return the last one's error."""
    from IPython.core.interactiveshell import InteractiveShell

    from inasmuch.results import Results

    def stand_in(name):
        return SimpleNamespace(provenance={"model": name})

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell.instance(colors="nocolor")
    old_copies.watch()  # as importing inasmuch does in a notebook
    table = pd.DataFrame({"name": ["a"], "accuracy": [0.5]})
    shell.user_ns.update(Results=Results, TABLE=table, stand_in=stand_in, where=str(tmp_path / "out"), key="secret")
    yield lambda *sources: [shell.run_cell(source, store_history=True).error_in_exec for source in sources][-1]
    shell.history_manager.end_session()
    InteractiveShell.clear_instance()


def tiny(kind, loader="AutoModelForCausalLM", **settings):
    """A seeded random model of a real architecture."""
    import transformers

    transformers.set_seed(0)
    config = transformers.AutoConfig.for_model(kind, **settings)
    return getattr(transformers, loader).from_config(config, attn_implementation="eager").eval()
