"""Time, peak memory and error on one large model, against minicons in float32 and in its default precision.

`--model mistral-7b-shape` builds a model of that shape with random weights, in 14.5 GB of temporary files.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import compare
import numpy as np
import pandas as pd
from workloads import Pairs, marker_variants

TOOLS: dict[str, Callable[[str, str], compare.Tool]] = {
    "inasmuch": compare.ours,
    "minicons, float32": compare.minicons,
    "minicons, default": lambda model, device: compare.minicons(model, device, "auto"),
}


def random_mistral(folder: Path, pairs: Pairs, **shape: int) -> None:
    """Mistral-7B's shape is the configuration's default. It is written a matrix at a time, with a small tokenizer."""
    import safetensors.torch
    import tokenizers
    import torch
    import transformers

    rules = tokenizers.ByteLevelBPETokenizer()
    rules.train_from_iterator(
        [f"{a} {b}" for a, b in pairs], special_tokens=["<unk>", "<s>", "</s>"], show_progress=False
    )
    whole = tokenizers.Tokenizer.from_str(rules.to_str())
    transformers.PreTrainedTokenizerFast(tokenizer_object=whole, bos_token="<s>", eos_token="</s>").save_pretrained(
        folder
    )
    config = transformers.MistralConfig(dtype="bfloat16", **shape)
    config.save_pretrained(folder)
    with torch.device("meta"):
        shapes = {name: w.shape for name, w in transformers.MistralForCausalLM(config).named_parameters()}
    torch.manual_seed(0)
    pool = torch.randn(2 * max(size.numel() for size in shapes.values())).mul_(0.02).bfloat16()
    for name, size in shapes.items():
        start = int(torch.randint(len(pool) // 2, ()))
        weight = pool[start : start + size.numel()].view(size) if len(size) > 1 else torch.ones(size).bfloat16()
        safetensors.torch.save_file({name: weight}, folder / f"{name}.safetensors", {"format": "pt"})
    index = {"metadata": {}, "weight_map": {name: f"{name}.safetensors" for name in shapes}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


def measure(tool: str, model: str, device: str, pairs: Pairs, size: int) -> dict[str, Any]:
    import torch

    score = TOOLS[tool](model, device)
    score([("A short text", "to warm up with.")], 1)
    began = time.perf_counter()
    values = score(pairs, size)
    seconds = time.perf_counter() - began
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    peak = torch.cuda.max_memory_allocated() if device.startswith("cuda") else host
    return {"tool": tool, "seconds": seconds, "peak GB": peak / 1e9, "values": values}


def table(tools: list[str], model: str, device: str, pairs: Pairs, size: int) -> pd.DataFrame:
    """Each tool has a process of its own, one after the other. The error is that of a text's sum, in nats."""
    rows = []
    for tool in tools:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            rows.append(process.submit(measure, tool, model, device, pairs, size).result())
    found = pd.DataFrame(rows).set_index("tool")
    exact = found["values"].get("minicons, float32", np.nan)
    found["largest error"] = [np.abs(np.subtract(values, exact)).max() for values in found.pop("values")]
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B")
    parser.add_argument("--tools", nargs="+", choices=list(TOOLS), default=list(TOOLS))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--passages", type=int, default=1, help="each gives 60 texts")
    parser.add_argument("--batch", type=int, default=16, help="for minicons")
    arguments = parser.parse_args()
    texts, name = marker_variants(arguments.passages), arguments.model
    with tempfile.TemporaryDirectory() as scratch:
        if name == "mistral-7b-shape":
            random_mistral(Path(name := scratch), texts)
        print(table(arguments.tools, name, arguments.device, texts, arguments.batch).to_string(float_format="%.4g"))
