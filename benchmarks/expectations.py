"""Time `Scorer.sample` against transformers' `generate`, and `max_context` against a plain batched loop.

All run on the CPU in float32, with the same loaded model and no cache. docs/performance.md has the results.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from transformers import AutoModelForCausalLM

from inasmuch import Scorer
from inasmuch.environment import shipped

SAMPLES, NEW_TOKENS, CONTEXT = 50, 15, 100
TEXT, MAX_CONTEXT = 150, 20  # tokens
BATCH = 32  # of the plain loop
TOLERANCE = 1e-3  # nats a token
CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}


def text_of(scorer: Scorer, length: int) -> tuple[str, list[int]]:
    """The first `length` tokens of the model-written passages, as text and as ids."""
    passages = pd.read_csv(shipped("data", "studies", "otherwise", "passages.csv"), nrows=length)
    ids = scorer.tokenizer(" ".join(passages["lhs"]), add_special_tokens=False, verbose=False)["input_ids"][:length]
    return scorer.tokenizer.decode(ids), ids


def our_samples(scorer: Scorer, context: str, count: int) -> int:
    """Returns the number of tokens drawn."""
    return int(scorer.sample(context, count, max_tokens=NEW_TOKENS, one_sentence=False)["tokens"].sum())


@torch.inference_mode()
def generated(model: Any, ids: list[int], count: int) -> None:
    """With top_k=0, `generate` draws from the same distribution as we do."""
    prompt = torch.tensor([[model.config.bos_token_id, *ids]])
    model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        do_sample=True,
        top_k=0,
        max_new_tokens=NEW_TOKENS,
        num_return_sequences=count,
        pad_token_id=model.config.eos_token_id,
    )


def our_limited(scorer: Scorer, text: str) -> np.ndarray:
    return scorer.tokens("", text, max_context=MAX_CONTEXT)["surprisal"].to_numpy()


@torch.inference_mode()
def plain_loop(model: Any, ids: list[int], **options: int) -> np.ndarray:
    """One pass for the opening tokens, and then a window for each later token, in batches."""
    start, tokens = model.config.bos_token_id, torch.tensor(ids)
    opening = model(torch.tensor([[start, *ids[:MAX_CONTEXT]]]), use_cache=False).logits[0]
    parts = [torch.nn.functional.cross_entropy(opening, tokens[: MAX_CONTEXT + 1], reduction="none")]
    for positions in torch.arange(MAX_CONTEXT + 1, len(ids)).split(BATCH):
        windows = torch.tensor([[start, *ids[n - MAX_CONTEXT : n]] for n in positions.tolist()])
        logits = model(windows, use_cache=False, **options).logits[:, -1]
        parts.append(torch.nn.functional.cross_entropy(logits, tokens[positions], reduction="none"))
    return torch.cat(parts).numpy()


def race(tools: dict[str, Callable[[], Any]], repeats: int, clock: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Each tool's median time, its time as a multiple of the first tool's, and what it returned. They take turns."""
    rounds, returned = [], {}
    for _ in range(repeats):
        seconds = {}
        for name, tool in tools.items():
            began = CLOCKS[clock]()
            returned[name] = tool()
            seconds[name] = CLOCKS[clock]() - began
        rounds.append(seconds)
    times = pd.DataFrame(rounds)
    ratios = times.div(times.iloc[:, 0], axis=0)
    table = pd.DataFrame({"seconds": times.median(), "ratio": ratios.median()})
    return table.assign(least=ratios.min(), most=ratios.max()), returned


def peak_gb() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def growth(scorer: Scorer, clock: str) -> None:
    """Run this first, since a process's peak memory never falls."""
    context, _ = text_of(scorer, CONTEXT)
    for count in (SAMPLES, 4 * SAMPLES):
        our_samples(scorer, context, count)
        print(f"Peak memory after {count} samples: {peak_gb():.2f} GB", flush=True)
    texts = {f"{length} tokens": text_of(scorer, length)[0] for length in (TEXT, 4 * TEXT)}
    table, _ = race({name: partial(our_limited, scorer, text) for name, text in texts.items()}, 1, clock)
    print(f"\nLonger texts, with max_context={MAX_CONTEXT}\n{table[['seconds', 'ratio']].round(2)}\n", flush=True)


def sampling(scorer: Scorer, model: Any, repeats: int, clock: str) -> None:
    context, ids = text_of(scorer, CONTEXT)
    tools = {
        "Scorer.sample": partial(our_samples, scorer, context, SAMPLES),
        "generate": partial(generated, model, ids, SAMPLES),
    }
    table, returned = race(dict(tools), repeats, clock)
    print(f"{SAMPLES} samples of {NEW_TOKENS} tokens after {CONTEXT} (we drew {returned['Scorer.sample']} tokens)")
    print(f"{table.round(2)}\n", flush=True)


def limited_context(scorer: Scorer, model: Any, repeats: int, clock: str) -> None:
    text, ids = text_of(scorer, TEXT)
    tools = {
        "Scorer.tokens": partial(our_limited, scorer, text),
        "plain loop": partial(plain_loop, model, ids),
        "with logits_to_keep=1": partial(plain_loop, model, ids, logits_to_keep=1),
    }
    table, values = race(dict(tools), repeats, clock)
    gap = max(np.abs(each - values["Scorer.tokens"]).max() for each in values.values())
    if not gap <= TOLERANCE:
        raise SystemExit(f"The loops differ from the scorer by {gap:.4f} nats on a token, so their times mean nothing.")
    print(f"{TEXT} tokens with max_context={MAX_CONTEXT} (largest gap {gap:.0e} nats)\n{table.round(2)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--clock", choices=list(CLOCKS), default="wall", help="cpu suits one thread on a busy machine")
    parser.add_argument("--no-growth", action="store_true", help="leave out memory and the longer text")
    parser.add_argument("--no-onednn", action="store_true", help="keep the scorer to the others' matrix routines")
    arguments = parser.parse_args()
    if arguments.no_onednn:
        torch.backends.mkldnn.enabled = False  # type: ignore[assignment, unused-ignore]
    model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32).eval()
    scorer = Scorer(model, progress=False, hints=False)
    scorer.sample("To warm up", 2, max_tokens=2)  # also runs the checks of a new model
    generated(model, text_of(scorer, 4)[1], 1)
    print(f"{arguments.model}, {torch.get_num_threads()} threads, {arguments.clock} time\n")
    if not arguments.no_growth:
        growth(scorer, arguments.clock)
    sampling(scorer, model, arguments.repeats, arguments.clock)
    limited_context(scorer, model, arguments.repeats, arguments.clock)


if __name__ == "__main__":
    main()
