"""Nothing stale passes for done, and nothing leaks."""

import json
import os
import time
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import cells
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import seaborn as sns
from conftest import SMALL

from inasmuch import environment, plots, pmi, stats
from inasmuch._cli import main
from inasmuch._run import gathering, parameters, plan
from inasmuch._run.kernel import Kernel
from inasmuch._run.ledger import Ledger
from inasmuch._scoring import served
from inasmuch.corpora import downloads
from inasmuch.errors import DownloadError, InputError
from inasmuch.papers import _prompting as prompting
from inasmuch.results import Results
from inasmuch.results.folder import Folder
from inasmuch.tables.columns import beside

TABLE = pd.DataFrame({"label": ["a", "a", "b", "b"], "effect": [1.0, 2.0, 4.0, 6.0]})


@pytest.fixture
def swept(tmp_path, write):
    """Finish a sweep's one run by hand, doing something meanwhile. Returns whether the next sweep takes it as done."""
    (run,), items = plan.read(write('notebook = "slot_study"', "runs.toml"), {}), write("text\na")

    def swept(meanwhile=lambda: None, afterwards=lambda: None):
        ledger = Ledger(tmp_path / "out")
        before, started, results = ledger.before(run), time.time(), Results("slot_study", tmp_path / "out" / run.folder)
        time.sleep(0.02)
        meanwhile()
        results.table("a", TABLE, "")
        results.finish()
        ledger.note(run, before, [str(items)], started)
        afterwards()
        return Ledger(tmp_path / "out").done(run)

    return swept


def test_a_run_is_repeated_if_its_input_changed_while_it_ran_or_a_download_failed(swept, write, tmp_path):
    def download():
        with environment.applied({"mirror": tmp_path}), pytest.raises(DownloadError):
            downloads.fetch("lau")

    assert swept()
    assert not swept(lambda: write("text\nb"))
    assert not swept(download)


def test_an_edited_table_is_not_stacked(swept, write):
    assert not swept(afterwards=lambda: write("label,effect\na,99", "out/slot_study/a.csv"))
    with pytest.raises(InputError, match=r"a\.csv was edited"):
        swept()


def test_a_busy_server_is_asked_again(serve, tmp_path):
    answers = [(429, b""), (503, b""), (200, b"data")]
    downloads._download(serve(lambda *_: answers.pop(0)) + "/file", tmp_path / "file", None)
    assert (tmp_path / "file").read_bytes() == b"data"


def test_stacking_holds_one_runs_table_at_a_time(tmp_path, write):
    def peak(count):
        runs = [plan.Run(Path("n.ipynb"), {}, {"k": str(k)}, [], f"r{k}", "", "") for k in range(count)]
        for run in runs:
            write("a,b\n" + "".join(f"{n},text {n}\n" for n in range(3000)), f"{run.folder}/t.csv")
            write('{"files": ["t.csv"]}', f"{run.folder}/provenance.json")
        folder = Folder(tmp_path / f"out{count}", "sweep")
        tracemalloc.start()
        gathering.stack(runs, dict.fromkeys(run.folder for run in runs), tmp_path, folder)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert len(pd.read_csv(folder.staging / "t.csv")) == 3000 * count
        return used

    assert peak(16) < 2 * peak(2)


def test_folders_with_one_name_get_their_own_captions_and_labels(tmp_path):
    texts = []
    for seed in "12":
        results = Results("study", tmp_path / seed, model=f"/models/seed{seed}/final")
        results.record(SimpleNamespace(provenance={"model": "final", "revision": "sha256:" + seed * 64}))
        results.table("a", TABLE, "")
        texts.append((results.folder / "a.tex").read_text().rpartition(r"\label")[::2])
    assert texts[0][0] != texts[1][0] and texts[0][1] != texts[1][1]
    assert environment.short_names(["/m/seed1/final", "/m/seed2/final"]) == ["seed1/final", "seed2/final"]


def test_a_list_of_models_is_recorded(tmp_path):
    models = [SMALL, "openai-community/gpt2"]
    read = cells.run(tmp_path, "otherwise_models", models=models, limit=1)
    assert json.loads(read("provenance.json"))["parameters"]["models"] == models
    assert all(name in read("methods.md") for name in models)


def test_a_columns_name_is_no_path(write, tmp_path, monkeypatch):
    monkeypatch.chdir(write("", "rt").parent)
    assert parameters.with_absolute_paths({"response": "rt", "corpus": "rt"}) == {"corpus": str(tmp_path / "rt")}


def test_the_users_columns_keep_distinct_names():
    table = beside(pd.DataFrame({"predicted": [1], "input_predicted": [2]}), pd.DataFrame({"predicted": [3]}))
    assert table.iloc[0].to_dict() == {"input_input_predicted": 1, "input_predicted": 2, "predicted": 3}


@pytest.mark.parametrize("reply", ["Sentence 1 is ungrammatical.", "1 sounds odd", "Text 2 has an error."])
def test_a_reply_that_faults_a_sentence_does_not_choose_it(reply):
    assert np.isnan(prompting.parse(reply))
    assert prompting.parse("Sentence 2 is more natural, because the other has an error.") == 2


def test_a_folder_on_another_windows_drive(tmp_path, monkeypatch):
    def relpath(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    monkeypatch.setattr(os.path, "relpath", relpath)
    results = Results("study", tmp_path)
    results.items("a", TABLE)
    results.finish()
    assert (tmp_path / "provenance.json").is_file()


def test_a_kernel_has_private_sockets_and_is_killed_without_a_signal(monkeypatch):
    kernel = Kernel()
    kernel.start()
    assert kernel.transport == "ipc" and Path(kernel.ip).parent.stat().st_mode & 0o077 == 0
    with monkeypatch.context() as patch:
        patch.setattr(Kernel, "signal_kernel", None)  # Windows has no SIGKILL
        kernel.kill()
    assert kernel.provisioner.process.wait(10) != 0
    kernel.stop()


@pytest.mark.parametrize("way", [["-p", "endpoint"], ["--endpoint"]])
def test_a_password_is_refused_before_anything_is_written(tmp_path, capsys, way):
    assert main(["run", "anaphora_forced_choice", *way, "http://ann:SECRET@127.0.0.1:1/v1", "--out", f"{tmp_path}/o"])
    assert not list(tmp_path.iterdir()) and "SECRET" not in capsys.readouterr().err


def test_openais_key_goes_only_to_openai(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "theirs")
    monkeypatch.setenv("INASMUCH_API_KEY", "other")
    urls = ["https://api.openai.com/v1", "http://api.openai.com/v1", "https://api.openai.com.example/v1"]
    assert [served.client(url, 0, 1).api_key for url in urls] == ["theirs", "other", "other"]  # no request is made


def test_a_flag_with_no_use_is_refused(tmp_path, capsys):
    assert main(["run", "reading_times", "--text", "word", "--out", str(tmp_path)])
    assert "has no use for --text" in capsys.readouterr().err


def test_a_flag_is_also_a_notebooks_parameter(tmp_path, write):
    items = write("Satz,options\nCafé ___ Paris.,in|on\n".encode("mac_roman"))
    read = cells.run(tmp_path, "slot_study", items=str(items), text="Satz", encoding="mac_roman", prefix_space=True)
    assert read("sentences")["sentence"][0] == "Café in Paris."
    assert json.loads(read("provenance.json"))["models"][0]["prefix_space"] is True


def test_row_labels_axes_and_grids_are_saved(tmp_path):
    results, means = Results("study", tmp_path), TABLE.groupby("label")["effect"].mean()
    results.table("series", means, "")
    results.figure("axes", sns.boxplot(TABLE, x="label", y="effect", ax=plt.subplots()[1]), means.to_frame(), "")
    results.figure("grid", sns.catplot(TABLE, x="label", y="effect"), TABLE.describe(), "")
    assert (tmp_path / "series.csv").read_text() == (tmp_path / "axes.csv").read_text() == "label,effect\na,1.5\nb,5\n"
    assert "count,4" in (tmp_path / "grid.csv").read_text() and (tmp_path / "grid.pdf").is_file()


def test_a_table_and_a_figure_of_one_name_are_both_kept(tmp_path):
    results = Results("study", tmp_path)
    results.table("a", TABLE, "")
    results.figure("a", plt.subplots()[0], TABLE.head(1), "")
    assert [len(pd.read_csv(tmp_path / name)) for name in ("a.csv", "a.figure.csv")] == [4, 1]
    with pytest.raises(InputError, match="another name"):
        results.items("a", TABLE.head(2))


def test_the_functions_take_what_a_user_would_give():
    assert list(stats.mean_effect(TABLE, by="label")["effect"]) == [1.5, 5]
    assert plots.points(TABLE.assign(accuracy=TABLE["effect"]), "label").axes[0].get_xlim()[1] > 6
    tokens = pd.DataFrame({"item": [4, 7], "token": "rain", "surprisal": [4.0, 6.0]})
    assert [text.get_text() for text in plots.token_map(tokens, ["so", "but"]).axes[0].get_yticklabels()] == [
        "so",
        "but",
    ]
    table = pmi.pmi(pd.DataFrame({"id": [0, 1], "feature": "must"}), TABLE["label"], 1)
    assert [text.get_text() for text in plots.pmi_grid(table).axes[0].texts] == ["0.7 (2)", "never"]
    plt.close("all")
