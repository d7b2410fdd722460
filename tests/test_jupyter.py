"""The notebooks as JupyterLab runs them: cell by cell, in a kernel whose folder is the notebook's.

One kernel serves all the tests. Its model cache starts empty, and its hub is a stand-in on the loopback interface.
"""

import hashlib
import json
import math
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pandas as pd
import pytest
from conftest import SMALL
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager
from pytest import approx

from inasmuch._cli import main
from inasmuch._run import runner
from inasmuch.environment import SETTINGS

WORDS = 257  # the stand-in model has a token for each byte and one to start with, and finds them all equally likely


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    import tokenizers
    import transformers

    folder, state = tmp_path_factory.mktemp("model"), SimpleNamespace(refused="", fetched=[])
    symbols = [*sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), "<|endoftext|>"]
    transformers.GPT2Tokenizer({symbol: n for n, symbol in enumerate(symbols)}, []).save_pretrained(folder)
    sizes = {"vocab_size": WORDS, "n_embd": 8, "n_layer": 1, "n_head": 1, "bos_token_id": 256, "eos_token_id": 256}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes))
    model.lm_head.weight.data.zero_()
    model.save_pretrained(folder)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            file = folder / self.path.rpartition("/")[2]
            known, found = "/lab/tiny" in self.path, "/resolve/" in self.path and file.is_file()
            body = file.read_bytes() if known and found else b"{}"
            broken = self.command == "GET" and file.name == state.refused
            self.send_response(403 if broken else 200 if known and found else 404)
            headers = {"Content-Length": len(body), "ETag": hashlib.sha256(body).hexdigest(), "X-Repo-Commit": "a" * 40}
            headers |= {} if known and found else {"X-Error-Code": "EntryNotFound" if known else "RepoNotFound"}
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command == "GET":
                state.fetched += [file.name] * (found and not broken)
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}"
        yield state
        server.shutdown()


@pytest.fixture(scope="module")
def kernel(hub, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    env = {
        k: v
        for k, v in os.environ.items()
        if not (k.startswith(("HF_", "TRANSFORMERS_", "MPL")) or "proxy" in k.lower())
    }
    env |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(home), "HF_HUB_DISABLE_TELEMETRY": "1"}
    manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    manager.start_kernel(env=env | {"INASMUCH_CACHE": str(home / "scores"), "IPYTHONDIR": str(home / "ipython")})
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(60)
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def lab(kernel, tmp_path, capsys):
    """Run cells in `notebooks/` of a fresh `inasmuch init` folder, until one fails. Returns what they showed."""

    def lab(*cells):
        messages = []
        for cell in cells:
            if kernel.execute_interactive(cell, output_hook=messages.append)["content"]["status"] != "ok":
                break
        contents = [message["content"] for message in messages]
        return SimpleNamespace(
            error="\n".join(line for content in contents for line in content.get("traceback", [])),
            red="".join(content["text"] for content in contents if content.get("name") == "stderr"),
            shown=[content["data"].get("text/html", "") for content in contents if content.get("data")],
            pictures=sum("image/png" in content.get("data", {}) for content in contents),
        )

    main(["init", str(tmp_path)])
    assert "Open With > Editor" in capsys.readouterr().out
    lab(f"import os; os.chdir({str(tmp_path / 'notebooks')!r})", "%reset -f")
    return lab


def cells(notebook, **parameters):
    """A notebook's code, with its `parameters` cell edited."""
    first, *rest = (cell.source for cell in nbformat.read(notebook, 4).cells if cell.cell_type == "code")
    for name, value in {"model": "lab/tiny", **parameters}.items():
        first = re.sub(rf"(?m)^{name} = .*", f"{name} = {value!r}", first)
    return [first, *rest]


def test_a_failed_download_is_a_message_and_the_next_try_works(lab, hub):
    score = "from inasmuch import Scorer\ntotal = Scorer({!r}).tokens('', 'Hi')['surprisal'].sum()"
    hub.refused, hub.fetched = "model.safetensors", []
    for name in ("lab/misspelt", "lab/tiny-new"):
        error = lab(score.format(name)).error
        assert f"Cannot load the model {name!r}" in error
        assert "Traceback" not in error and len(error.splitlines()) <= 3
    hub.refused = ""
    first = lab(score.format("lab/tiny-new"), f"assert abs(total - {2 * math.log(WORDS)}) < 1e-4")
    assert (first.error, first.red, hub.fetched.count("model.safetensors")) == ("", "", 1)


def test_init_edit_and_run_from_notebooks(lab, tmp_path):
    items, notebook = tmp_path / "agreement" / "items.csv", tmp_path / "notebooks" / "factorial_study.ipynb"
    table = pd.read_csv(items, dtype=str)
    table[table["id"].isin(table["id"].unique()[:3])].to_csv(items, index=False)
    ran = lab(*cells(notebook))
    assert (ran.error, ran.red) == ("", "")
    assert any(f"Read {items}." in shown for shown in ran.shown)
    report = tmp_path / "notebooks" / re.search(r'href="(.+?)"', ran.shown[-1])[1]
    assert str(report.parent) in ran.shown[-1]
    assert set(pd.read_csv(report.with_name("accuracy.csv"))["n"]) == {3}
    assert "your file items.csv" in report.read_text() and "model-written" not in report.read_text()
    parameters = json.loads(report.with_name("provenance.json").read_text())["parameters"]
    assert {*parameters, "out"} == set(runner.defaults(notebook)) - set(SETTINGS)

    finished, other = report.read_bytes(), cells(notebook, model="lab/tiny-other", out=str(report.parent))
    for cell in other[3:]:  # without the scoring cell, none saves a score
        if "scorers(" not in cell and re.search(r"accuracy|sizes|finish", cell):
            assert lab(*other[:3], cell).error
    assert report.read_bytes() == finished

    table.assign(id=table["id"].mask(table.index == 0, "")).to_csv(items, index=False)
    error = lab(*cells(notebook)).error
    assert "row 2" in error and "Traceback" not in error and ".py" not in error
    assert report.is_file()


def test_exploring_after_a_run_and_running_again(lab, tmp_path):
    out, notebook = tmp_path / "out", tmp_path / "notebooks" / "slot_study.ipynb"
    code = cells(notebook, limit=4, out=str(out))
    assert lab(*code, "mine = agreement.copy(); results.table('mine', mine, 'Mine.')").error == ""
    assert lab("import seaborn as sns; sns.boxplot(sentences, x='sum');").pictures == 1

    files = {path.name: path.read_bytes() for path in out.glob("[!.]*")}
    assert "Some cells were skipped" in lab(code[2], "results.finish()").error
    assert {path.name: path.read_bytes() for path in out.glob("[!.]*")} == files and "mine.csv" in files

    code = cells(notebook, limit=3, out=str(out))
    assert "`limit` has changed" in lab(code[0], *code[3:]).error
    assert "NameError" in lab(*code[:3], *code[4:]).error
    assert "NameError" in lab("results.table('mine', mine, 'Mine.')").error
    again = lab(*code[:5], "model = scored[first_model].describe()", *code[5:])
    assert again.error == "" and "mine.csv" in again.red and (tmp_path / "out.earlier" / "1" / "mine.csv").is_file()
    assert set(pd.read_csv(out / "agreement.csv")["n"]) == {3}
    assert "rename it there" in lab("measure = 'mine'", "results.table('mine', agreement, '')").error


def test_a_notebook_of_ones_own_saves_nothing_stale(lab, tmp_path):
    def code(n):
        set_up = "results = Results.for_notebook('mine', globals())"
        top = [f"n = {n}\nout = {str(tmp_path / 'out')!r}", "import pandas; from inasmuch.results import Results"]
        return [
            *top,
            set_up,
            "table = pandas.DataFrame({'n': [n]})",
            "def save(): results.table('n', table.copy(), '')",
        ]

    assert lab(*code(1), "save()", "results.finish()", "notes = [1]").error == ""
    assert "NameError" in lab(*code(2)[:3], code(2)[4], "save()").error
    assert lab("assert earlier.notes == [1]").error == ""
    assert lab(*code(2), "save()", "results.finish()").error == ""
    assert (tmp_path / "out" / "n.csv").read_text() == "n\n2\n"


def test_a_missing_path_or_column_names_the_place_and_the_parameter(lab, tmp_path):
    notebook = tmp_path / "notebooks" / "acceptability.ipynb"
    assert f"starts from {tmp_path / 'notebooks'}" in lab(*cells(notebook, ratings="mine.csv")).error
    (tmp_path / "notebooks" / "mine.csv").write_text("Satz,Note\na,1")
    assert "Set the parameters `sentence` and `rating`" in lab(*cells(notebook, ratings="mine.csv")).error


def test_scoring_works_after_an_interrupt_during_the_imports(tmp_path):
    manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    manager.start_kernel()
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(60)
    watch = """import os, signal, sys, threading, time
from inasmuch import Scorer
def interrupt():
    while "torch.nn" not in sys.modules: time.sleep(0.005)
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt).start()
"""
    score = f"Scorer({SMALL!r}, cache=False).tokens('', 'Hi')"
    try:
        replies = [client.execute_interactive(c, output_hook=bool)["content"] for c in (watch + score, score)]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert (replies[0]["ename"], replies[1]["status"]) == ("KeyboardInterrupt", "ok")


def test_a_studys_own_folder_as_out_is_refused(lab, tmp_path):
    study = tmp_path / "prepositions"
    (study / "items.csv").rename(study / "sentences.csv")
    (study / "study.toml").write_text((study / "study.toml").read_text().replace("items.csv", "sentences.csv"))
    before = (study / "sentences.csv").read_bytes()
    error = lab(*cells(tmp_path / "notebooks" / "slot_study.ipynb", study=str(study), out=str(study))).error
    assert "sentences.csv is yours or was edited, and would be overwritten" in error
    assert (study / "sentences.csv").read_bytes() == before


@pytest.mark.parametrize("contexts", ['["Hello."]', '"Hello."'])
def test_the_tutorial_with_one_context(lab, tmp_path, contexts):
    code = cells(tmp_path / "notebooks" / "tutorial.ipynb")
    code = [re.sub(r"(?m)^contexts = .*", f"contexts = {contexts}", cell) for cell in code]
    ran = lab(*code[:5], "mean = aggregate.mean(tokens).item()", "from IPython.display import HTML; HTML(str(mean))")
    assert (ran.error, sum(">Hello.<" in shown for shown in ran.shown)) == ("", 2)
    assert float(ran.shown[-1]) == approx(math.log(WORDS), abs=1e-4)


def test_init_brings_the_pages_that_its_notebooks_name(tmp_path):
    main(["init", str(tmp_path)])
    texts = [path.read_text("utf-8") for path in (tmp_path / "notebooks").iterdir()]
    links = {link for text in texts for link in re.findall(r"\]\((?!https?:|#)([\w./-]+)", text)}
    links |= {f"../{page}" for text in texts for page in re.findall(r"docs/\w+\.md", text)}
    assert "../docs/studies.md" in links
    assert [link for link in links if not Path(tmp_path, "notebooks", link).is_file()] == []
