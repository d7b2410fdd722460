"""Nothing is lost, and no number is wrong, when a run is killed, shares a cache or meets a broken disk or download."""

import gzip
import hashlib
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import transformers
from conftest import SMALL

from inasmuch import Scorer
from inasmuch._scoring import cache, cluster, profile
from inasmuch._scoring.causal import Causal
from inasmuch.corpora import downloads
from inasmuch.errors import DownloadError, InasmuchWarning, ModelError

TEXTS = [f"{n} ships sailed past the lighthouse before the storm broke." for n in range(160)]


def entries(folder):
    try:
        with closing(sqlite3.connect(f"file:{folder}/scores-v1.sqlite?mode=ro", uri=True)) as database:
            return database.execute("SELECT count(*) FROM entries").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def door(folder, model=SMALL, **settings):
    scorer = Scorer(model, cache=folder, **settings)
    return scorer.tokens("Nora locked the", "door")["surprisal"][0], "engine" in vars(scorer._backend)


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def expected(scorer):
    return scorer.tokens("", TEXTS).set_index("item")["surprisal"]


def first(expected, count):
    return expected[expected.index < count]


def test_a_cached_score_loads_no_weights_and_each_setting_has_its_own(tmp_path, scorer):
    value, computed = door(tmp_path)
    assert computed
    assert door(tmp_path) == (value, False)
    assert door(tmp_path, bos=False)[1]
    assert door(tmp_path, dtype="bfloat16")[1]
    assert door(tmp_path, prefix_space=True)[1]
    asked = [{"measures": ["entropy"]}, {"measures": ["rank"]}, {"temperature": 2}, {"corrected": True}]
    fresh, again = ([s.words("Nora", "left", **each) for each in asked] for s in (Scorer(SMALL, cache=tmp_path),) * 2)
    for options, table, cached in zip(asked, fresh, again, strict=True):
        assert table.equals(cached)
        assert table.equals(scorer.words("Nora", "left", **options))


def test_a_changed_folder_is_scored_again(tmp_path, scorer):
    values = []
    for seed in (0, 1):
        transformers.set_seed(seed)
        transformers.GPT2LMHeadModel(transformers.GPT2Config(n_embd=8, n_layer=1, n_head=1)).save_pretrained(
            tmp_path / "m"
        )
        scorer.tokenizer.save_pretrained(tmp_path / "m")
        values.append(door(tmp_path, tmp_path / "m")[0])
    assert values[0] != values[1]
    weights = tmp_path / "m" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(ModelError, match="If a download broke"):
        door(tmp_path, tmp_path / "m")


def test_format_1_still_opens(tmp_path):
    shutil.copy(Path(__file__).parent / "stored" / "scores-v1.sqlite", tmp_path)
    assert door(tmp_path) == (pytest.approx(1.702, abs=1e-3), False)


def test_a_damaged_entry_is_computed_again(tmp_path):
    value, _ = door(tmp_path)
    with closing(sqlite3.connect(tmp_path / "scores-v1.sqlite")) as database, database:
        database.execute("UPDATE entries SET value = ?", [np.float32(9).tobytes()])
    with pytest.warns(InasmuchWarning, match="1 damaged entries"):
        assert door(tmp_path) == (value, True)
    assert door(tmp_path) == (value, False)


def test_a_damaged_file_is_reported(tmp_path):
    (tmp_path / "scores-v1.sqlite").write_bytes(b"rubbish" * 1000)
    with pytest.warns(InasmuchWarning, match="delete the file if it is damaged"):
        assert door(tmp_path)[0] == pytest.approx(1.702, abs=1e-3)


def test_a_full_disk_costs_only_the_cache(tmp_path, monkeypatch, expected):
    connect = cache._connect

    def cramped(path):
        database = connect(path)
        database.execute("PRAGMA max_page_count = 2")
        return database

    monkeypatch.setattr(cache, "_connect", cramped)
    with pytest.warns(InasmuchWarning, match="disk is full"):
        values = Scorer(SMALL, cache=tmp_path).tokens("", TEXTS[:80])["surprisal"]
    np.testing.assert_allclose(values, first(expected, 80), atol=1e-3)


def test_a_killed_run_resumes(tmp_path, expected, monkeypatch):
    code = (  # it stalls after saving its first pass, so the kill always finds it part of the way
        "import time; from inasmuch import Scorer; from inasmuch._scoring import cache, engine\n"
        "engine.CPU_ROW, cache.SAVE_EVERY, put = 512, 0, cache.Cache.put\n"
        "cache.Cache.put = lambda *arguments: (put(*arguments), time.sleep(600))\n"
        f"Scorer({SMALL!r}, cache={str(tmp_path)!r}).tokens('', {TEXTS!r})"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        try:
            wait_for(lambda: entries(tmp_path))
        finally:
            process.kill()
    saved, computed, compute = entries(tmp_path), [], Causal.compute
    monkeypatch.setattr(Causal, "compute", lambda self, jobs, ask: computed.extend(jobs) or compute(self, jobs, ask))
    np.testing.assert_allclose(Scorer(SMALL, cache=tmp_path).tokens("", TEXTS)["surprisal"], expected, atol=1e-3)
    assert 0 < saved < len(TEXTS)
    assert (len(computed), entries(tmp_path)) == (len(TEXTS) - saved, len(TEXTS))


def test_a_cached_run_imports_neither_torch_nor_transformers(tmp_path):
    door(tmp_path)
    code = (
        f"import sys, inasmuch; scorer = inasmuch.Scorer({SMALL!r}, cache={str(tmp_path)!r}); scorer.provenance\n"
        "print(scorer.tokens('Nora locked the', 'door')['surprisal'][0], {'torch', 'transformers'} & set(sys.modules))"
    )
    value, heavy = subprocess.check_output([sys.executable, "-c", code], text=True).split(" ", 1)
    assert (float(value), heavy.strip()) == (pytest.approx(1.702, abs=1e-3), "set()")
    (kept,) = (tmp_path / "models-v1").iterdir()
    kept.write_bytes(kept.read_bytes()[:-99])
    profile._recent.cache_clear()
    assert door(tmp_path) == (pytest.approx(1.702, abs=1e-3), False)
    assert gzip.decompress(kept.read_bytes())


def test_a_second_scorer_builds_no_tokenizer(tmp_path, monkeypatch):
    earlier = Scorer(SMALL, cache=False)
    monkeypatch.setattr(profile.Profile, "of", None)
    assert Scorer(SMALL, cache=tmp_path, bos=False)._profile is earlier._profile
    assert len(list((tmp_path / "models-v1").iterdir())) == 1


def test_jobs_that_share_a_terminal_report_in_whole_lines(monkeypatch, capsys):
    monkeypatch.setenv("INASMUCH_PROGRESS", "lines")
    monkeypatch.setattr(cache, "LINE_EVERY", 1e-9)
    with cache.progress_bar(total=2000, desc="a/b", unit="text") as bar:
        for _ in range(2):
            time.sleep(0.02)
            bar.update(1000)
    *lines, rest = capsys.readouterr().err.split("\n")
    assert [line.partition(", 00:")[0] for line in lines] == [f"   a/b: {n},000 of 2,000 texts" for n in (1, 2)]
    assert not rest


def test_two_processes_share_a_cache(tmp_path):
    code = (
        "import sys; from inasmuch._scoring.cache import Cache, key; store = Cache(sys.argv[1])\n"
        "for n in range(150): store.put([(key(n, sys.argv[2]), b'own'), (key(n), b'both')]); assert store.get([key(n)])"
    )
    processes = [subprocess.Popen([sys.executable, "-W", "error", "-c", code, tmp_path, name]) for name in "ab"]
    assert [process.wait() for process in processes] == [0, 0]
    assert entries(tmp_path) == 450


def test_downloads_are_verified(tmp_path, monkeypatch, serve):
    entry = {"repository": "o/r", "commit": "c", "checksums": f"d/f.txt {hashlib.sha256(b'whole').hexdigest()}"}
    replies = [(404, b""), (200, b"who"), (200, b"whole"), (200, b"whole")]
    monkeypatch.setattr(downloads, "_entry", lambda name: entry)
    monkeypatch.setattr(
        downloads, "_HOST", serve(lambda path, body: replies.pop(0) if path == "/o/r/c/d/f.txt" else (500, b""))
    )
    monkeypatch.setenv("INASMUCH_CACHE", str(tmp_path))
    monkeypatch.delenv("INASMUCH_MIRROR", raising=False)
    for message in ("cannot download it .* INASMUCH_MIRROR", "arrived damaged"):
        with pytest.raises(DownloadError, match=message):
            downloads.fetch("set")
        assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    file = downloads.fetch("set") / "d" / "f.txt"
    file.write_bytes(b"rot")
    assert (downloads.fetch("set") / "d" / "f.txt").read_bytes() == b"whole"
    monkeypatch.setenv("INASMUCH_MIRROR", str(tmp_path))
    with pytest.raises(DownloadError, match="is missing or is not the file"):
        downloads.fetch("set")


def test_a_cluster_gives_the_local_values_also_when_a_worker_is_killed(monkeypatch, expected):
    from distributed import Client, LocalCluster

    monkeypatch.setattr(cluster, "SHARD_NODES", 200)
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as local,
        Client(local, set_as_default=False) as client,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address, "--host", "127.0.0.1"]
        options = ["--nthreads", "2", "--no-nanny", "--no-dashboard", "--memory-limit", "0"]
        monkeypatch.setenv("OMP_NUM_THREADS", "1")
        workers = [subprocess.Popen(command + options, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            remote = Scorer(SMALL, cache=False, scheduler=local.scheduler_address, progress=False)
            values = remote.tokens("", TEXTS[:60])["surprisal"]
            np.testing.assert_allclose(values, first(expected, 60), atol=1e-3)
            held = lambda: [id(engine) for engine in sys.modules["inasmuch._scoring.cluster"]._loaded.values()]  # noqa: E731
            before, score = client.run(held), cluster.score
            assert [len(engines) for engines in before.values()] == [1, 1]
            assert client.submit(lambda: sys.modules["torch"].get_num_threads()).result() == 2

            def interrupted(*arguments):
                for scores in score(*arguments):
                    workers[0].kill()
                    yield scores

            monkeypatch.setattr(cluster, "score", interrupted)
            np.testing.assert_allclose(remote.tokens("", TEXTS)["surprisal"], expected, atol=1e-3)
            after = client.run(held)
            assert len(after) == 1
            assert after.items() <= before.items()  # the survivor did not load the model again
            assert "engine" not in vars(remote._backend)

            def orphaned(*arguments):
                for scores in score(*arguments):
                    local.close()
                    yield scores

            monkeypatch.setattr(cluster, "score", orphaned)
            with pytest.raises(ModelError, match="did not finish the work"):
                remote.tokens("", TEXTS)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
