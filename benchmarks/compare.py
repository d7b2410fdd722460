"""Time our scorer against minicons and lm-eval, on the CPU in float32. docs/performance.md has the method."""

import argparse
import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from workloads import WORKLOADS, Pairs

PLL = "within_word_l2r"
MASKED_TEXTS = 12  # of each workload: a masked model reads a text once for each of its tokens
BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64)
MODELS = [
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M",
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
]
Tool = Callable[[Pairs, int], list[float]]  # pairs, batch size -> each continuation's summed surprisal
_tool: Tool  # each tool lives in a process of its own, so that its peak memory is its own


def is_masked(model: str) -> bool:
    from inasmuch import Scorer

    return "pll" in Scorer(model).provenance


def ours(model: str, device: str = "cpu") -> Tool:
    from inasmuch import Scorer, aggregate

    scorer = Scorer(model, device=device, dtype="float32", cache=False, progress=False)
    return lambda pairs, _: list(aggregate.total(scorer.tokens(*zip(*pairs, strict=True))))


def minicons(model: str, device: str = "cpu", dtype: str = "float32") -> Tool:
    import torch
    from minicons.scorer import IncrementalLMScorer, MaskedLMScorer

    options: dict[str, Any] = {"reduction": lambda values: -values.sum().item()}
    if is_masked(model):
        scorer = MaskedLMScorer(model, device, dtype=dtype)
        scorer.tokenizer.batch_encode_plus = scorer.tokenizer.__call__  # minicons needs it; transformers 5 removed it
        options["PLL_metric"] = PLL
    else:
        scorer = IncrementalLMScorer(model, device, dtype=dtype)
        options["bos_token"] = True

    def score(pairs: Pairs, size: int) -> list[float]:
        order = np.argsort([len(a + b) for a, b in pairs], kind="stable")  # less padding; lm-eval sorts by itself
        values = np.empty(len(pairs))
        for start in range(0, len(pairs), size):
            batch = order[start : start + size]
            contexts, texts = ([pairs[number][side] for number in batch] for side in (0, 1))
            with torch.inference_mode():
                scores = (
                    scorer.conditional_score(contexts, texts, **options)
                    if contexts[0]
                    else scorer.sequence_score(texts, **options)
                )
            values[batch] = scores
        return list(values)

    return score


def lm_eval(model: str) -> Tool:
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    scorer = HFLM(model, device="cpu", dtype="float32")

    def score(pairs: Pairs, size: int) -> list[float]:
        scorer.batch_size_per_gpu = size
        arguments = [(scorer.tokenizer.bos_token + a, " " + b) if a else ("", b) for a, b in pairs]
        requests = [Instance("loglikelihood", {}, pair, number) for number, pair in enumerate(arguments)]
        return [-value for value, _ in scorer.loglikelihood(requests, disable_tqdm=True)]

    return score


def start(name: str, model: str) -> None:
    global _tool
    tools: dict[str, Callable[[str], Tool]] = {"inasmuch": ours, "minicons": minicons, "lm-eval": lm_eval}
    _tool = tools[name](model)
    _tool([("A short text", "to warm up with.")], 1)


def timed(pairs: Pairs, size: int) -> tuple[float, list[float], float]:
    """Seconds, values and the process's peak memory so far in GB."""
    began = time.perf_counter()
    values = _tool(pairs, size)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - began, values, peak / 1e9


def needed_work(model: str, pairs: Pairs) -> tuple[int, int, float]:
    """Tokens, distinct nodes, and the multiply-adds in matrix products that no exact scorer can avoid."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    from inasmuch import Scorer
    from inasmuch._scoring import texts, tree

    with torch.device("meta"):
        network = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(model))
    scorer, joined = Scorer(model), texts.join([a for a, _ in pairs], [b for _, b in pairs], " ", None)
    requests: Any = [item.jobs[0] for item in texts.encode(scorer._profile, scorer._backend, joined, [], False)]
    nodes, config = tree.build(sorted(requests)), network.config
    sizes = {
        name: w.numel()
        for name, w in network.base_model.named_parameters()
        if w.ndim == 2 and any(map(str.isdigit, name))
    }
    last = sum(size for name, size in sizes.items() if f".{config.num_hidden_layers - 1}.mlp." in name)
    scored = len(set(nodes.source)) * (last + network.get_output_embeddings().weight.numel())
    attention = 2 * config.hidden_size * config.num_hidden_layers * int((nodes.depth + 1).sum())
    work = len(nodes.token) * (sum(sizes.values()) - last) + scored + attention
    return sum(len(request.ids) for request in requests), len(nodes.token), work


def product_rate() -> float:
    """Multiply-adds a second in a large float32 matrix product: the median of 15."""
    import torch

    from inasmuch._scoring import passes

    a, b = torch.randn(1024, 768), torch.randn(3072, 768)
    times = []
    for _ in range(15):
        began = time.perf_counter()
        with passes.fastest():
            torch.nn.functional.linear(a, b)
        times.append(time.perf_counter() - began)
    return 1024 * 768 * 3072 / statistics.median(times)


def best_batch_size(worker: ProcessPoolExecutor, pairs: Pairs, sizes: Sequence[int]) -> int:
    """Try each size on the first 64 texts, stopping once larger ones have clearly become slower."""
    seconds: dict[int, float] = {}
    for size in sizes:
        seconds[size] = worker.submit(timed, pairs[:64], size).result()[0]
        if seconds[size] > 1.15 * min(seconds.values()):
            break
    return min(seconds, key=seconds.__getitem__)


def compare(model: str, workers: dict[str, ProcessPoolExecutor], pairs: Pairs, repeats: int) -> dict[str, Any]:
    peers, masked = [name for name in workers if name != "inasmuch"], is_masked(model)
    pairs, tried = (pairs[:MASKED_TEXTS], BATCH_SIZES[:4]) if masked else (pairs, BATCH_SIZES[2:])
    sizes = {"inasmuch": 0} | {peer: best_batch_size(workers[peer], pairs, tried) for peer in peers}
    tokens, nodes, work = (np.nan,) * 3 if masked else needed_work(model, pairs)  # the floor is that of a prefix tree
    rounds, gap = [], 0.0
    for _ in range(repeats):
        floor = work / workers["inasmuch"].submit(product_rate).result()
        runs = {name: worker.submit(timed, pairs, sizes[name]).result() for name, worker in workers.items()}
        gap = max(gap, *(np.abs(np.subtract(runs[peer][1], runs["inasmuch"][1])).max() for peer in peers))
        rounds.append({name: run[0] for name, run in runs.items()} | {"floor": floor})
    if gap > 1e-2:  # for a whole text; the definition allows 1e-3 for each token
        raise SystemExit(f"The tools disagree by {gap:.4f} nats on a text under {model}, so their times mean nothing.")
    seconds = pd.DataFrame(rounds)
    ratios = seconds[peers].min(axis=1) / seconds["inasmuch"]
    return (
        {"texts": len(pairs), "tokens": tokens, "nodes": nodes}
        | {f"{name} s": value for name, value in seconds.median().items()}
        | {"speed-up": ratios.median(), "least": ratios.min(), "most": ratios.max()}
        | {"over floor": (seconds["inasmuch"] / seconds["floor"]).median(), "largest gap": f"{gap:.0e}"}
        | {f"{peer} batch": sizes[peer] for peer in peers}
        | {f"{name} GB": run[2] for name, run in runs.items()}
    )


def scaling(worker: ProcessPoolExecutor) -> pd.DataFrame:
    """Our time and peak memory on a workload, and on ten copies of it that share no text."""
    pairs, rows = WORKLOADS["anaphora templates"](), []
    for copies in (1, 10):
        many = [("", f"{copy}. {text}") for copy in range(copies) for _, text in pairs]
        seconds, _, peak = worker.submit(timed, many, 0).result()
        rows.append({"texts": len(many), "seconds": seconds, "peak GB": peak})
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--workloads", nargs="+", choices=list(WORKLOADS), help="all; two for a masked model")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    process = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("spawn"), start)
    for model in arguments.models:
        masked = is_masked(model)  # lm-eval takes no masked model
        chosen = arguments.workloads or (["anaphora templates", "unrelated sentences"] if masked else WORKLOADS)
        workers = {name: process((name, model)) for name in ("inasmuch", "minicons", *["lm-eval"] * (not masked))}
        for worker in workers.values():
            worker.submit(os.getpid).result()  # load one at a time, before anything is timed
        table = {name: compare(model, workers, WORKLOADS[name](), arguments.repeats) for name in chosen}
        cells = pd.DataFrame(table).dropna().map(lambda value: f"{value:.2f}" if isinstance(value, float) else value)
        print(f"\n{model}\n{cells.to_string()}", flush=True)
        for worker in workers.values():
            worker.shutdown()
    for model in [model for model in arguments.models if not is_masked(model)][:1]:
        with process(("inasmuch", model)) as worker:
            print(f"\nScaling, {model}\n{scaling(worker).round(2).to_string(index=False)}")


if __name__ == "__main__":
    main()
