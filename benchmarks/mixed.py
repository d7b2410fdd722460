"""Set `stats.mixed` beside lmerTest: `python benchmarks/mixed.py [--only WORD] [--random 40] [--no-r]`.

Each fit runs in a process of its own, on one thread, and is timed in CPU seconds from the table to the degrees of
freedom. The data are simulated. `--random` compares the results on so many random designs instead of timing them.
"""

import argparse
import io
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from inasmuch import stats

_R = """
suppressMessages(library(lmerTest))
models <- read.csv("models.csv")
for (number in seq_len(nrow(models))) {
  rows <- read.csv(paste0(number - 1, ".csv"))
  model <- as.formula(models$formula[number])
  logistic <- models$family[number] == "binomial"
  exact <- glmerControl(tolPwrss = as.numeric(commandArgs(TRUE)))
  used <- system.time({
    fit <- if (logistic) glmer(model, rows, binomial, control = exact) else lmer(model, rows)
    found <- coef(summary(fit))
  })
  df <- if (logistic) NA else found[, "df"]
  found <- data.frame(number - 1, found[, 1], found[, 2], df, -2 * c(logLik(fit)), used[[1]] + used[[2]])
  write.table(found, sep = ",", row.names = FALSE, col.names = FALSE)
}
"""
UNCORRELATED = "y ~ a + b + (1 + a + b || reader) + (1 + a + b || sentence) + (1 | word)"
MAXIMAL = "y ~ a * b + (1 + a * b | reader) + (1 + a * b | sentence)"


@dataclass(frozen=True)
class Model:
    """Every reader reads every word. `in_r` is false where lmerTest would take many minutes."""

    readers: int
    sentences: int
    words: int  # in each sentence
    formula: str
    family: str = "gaussian"
    in_r: bool = True


TIMED = {
    "24 items, 32 readers": Model(32, 24, 1, "y ~ a + (1 + a || reader) + (1 + a || sentence)"),
    "2 by 2, all slopes correlated": Model(40, 32, 1, MAXIMAL),
    "500 words, 50 readers, logistic": Model(50, 50, 10, "y ~ a + (1 | reader) + (1 | sentence)", "binomial"),
    "500 words, 100 readers": Model(100, 50, 10, UNCORRELATED),
    "500 words, 100 readers, correlated slopes": Model(100, 50, 10, UNCORRELATED.replace("||", "|"), in_r=False),
    "500 words, 1,000 readers": Model(1000, 50, 10, UNCORRELATED, in_r=False),
}


def simulated(model: Model, seed: int = 0, spreads: tuple[float, ...] = (0.6, 0.3, 0.2)) -> pd.DataFrame:
    """`spreads` are those of intercepts and of the slopes of `a` and `b`, by reader. By sentence they are half that."""
    random = np.random.default_rng(seed)
    count = model.sentences * model.words
    reader, word = np.divmod(np.arange(model.readers * count), count)
    sentence = word // model.words
    if model.words == 1:  # conditions in a Latin square
        a, b = (reader + word) % 2 - 0.5, (reader + word) // 2 % 2 - 0.5
    else:  # properties of the words
        a, b = random.normal(size=(2, count))[:, word]
    by_reader = random.normal(0, spreads, (model.readers, 3))[reader]
    by_sentence = random.normal(0, spreads, (model.sentences, 3))[sentence] / 2
    own = by_reader + by_sentence
    mean = 1 + own[:, 0] + (0.3 + own[:, 1]) * a + (0.1 + own[:, 2]) * b + random.normal(0, 0.3, count)[word]
    y = random.binomial(1, expit(mean)) if model.family == "binomial" else random.normal(mean)
    return pd.DataFrame({"y": y, "a": a, "b": b, "reader": reader, "sentence": sentence, "word": word})


def random_design(seed: int) -> tuple[Model, pd.DataFrame]:
    """Few or many levels, variances that may be 0, nested groupings, and readers who gave up early."""
    random = np.random.default_rng([seed, 1])
    words = int(random.choice([1, 3]))
    family = "binomial" if seed % 4 == 3 else "gaussian"
    effects = ["1 |", "1 + a ||", "1 + a |", "1 + a + b ||", "1 + a + b |"][: 3 if family == "binomial" else 5]
    formula = f"y ~ a * b + ({random.choice(effects)} reader) + ({random.choice(effects[:3])} sentence)"
    if words > 1:
        formula += " + (1 | word)"
    model = Model(int(random.integers(8, 25)), int(random.integers(16, 25)), words, formula, family)
    rows = simulated(model, seed, tuple(random.choice([0, 0.3, 1], 3)))
    kept = random.uniform(0.4, 1, model.readers)[rows["reader"]]
    return model, rows[random.random(len(rows)) < kept]


def in_r(models: list[Model], tables: list[pd.DataFrame], tolerance: float = 1e-7) -> pd.DataFrame:
    """A row for each model and term. `tolerance` is glmer's for its inner search, and 1e-7 is its default."""
    with tempfile.TemporaryDirectory() as folder:
        for number, table in enumerate(tables):
            table.to_csv(Path(folder, f"{number}.csv"), index=False)
        pd.DataFrame(models).to_csv(Path(folder, "models.csv"), index=False)
        Path(folder, "fit.R").write_text(_R)
        ran = subprocess.run(["Rscript", "fit.R", str(tolerance)], cwd=folder, capture_output=True, text=True)
    if ran.returncode:
        sys.exit(f"R failed:\n{ran.stderr}")
    return pd.read_csv(io.StringIO(ran.stdout), names=["model", "b", "se", "df", "deviance", "seconds"])


def ours(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    started = time.process_time()
    fit = stats.mixed(table, model.formula, model.family)
    seconds = time.process_time() - started
    deviance = -2 * fit["loglik"] if model.family == "binomial" else fit["reml"]
    unit = 1 if sys.platform == "darwin" else 1024
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    return fit.assign(deviance=deviance, seconds=seconds, memory=memory)


def differences(fit: pd.DataFrame, theirs: pd.DataFrame) -> dict[str, float]:
    """The largest over the terms: absolute for `b`, and relative for `se` and `df`. A lower deviance is better."""
    theirs = theirs.reset_index(drop=True)
    return {
        "b": (fit["b"] - theirs["b"]).abs().max(),
        "se": (fit["se"] / theirs["se"] - 1).abs().max(),
        "df": (fit["df"] / theirs["df"] - 1).abs().max(),
        "deviance": fit["deviance"][0] - theirs["deviance"][0],
    }


def time_fits(only: str, with_r: bool) -> None:
    print(
        "| Design | Rows | inasmuch | Memory | lmerTest | Times as fast | Largest difference in b, and in its error |"
    )
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name, model in TIMED.items():
        if only not in name:
            continue
        table = simulated(model)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            fit = pool.submit(ours, model, table).result()
        if not fit["converged"].all():
            sys.exit(f"{name}: the fit did not converge.")
        seconds = fit["seconds"][0]
        cells = [name, f"{len(table):,}", f"{seconds:.2f} s", f"{fit['memory'][0]:.1f} GB", "not run", "", ""]
        if with_r and model.in_r:
            theirs = in_r([model], [table])
            gaps = differences(fit, theirs)
            slower = theirs["seconds"][0]
            cells[4:] = [f"{slower:.2f} s", f"{slower / seconds:.0f}", f"{gaps['b']:.4f}, {gaps['se']:.1%}"]
        print(f"| {' | '.join(cells)} |", flush=True)


def compare_random_designs(count: int) -> None:
    """A design fails if the results differ, unless that is because ours reached a lower deviance."""
    models, tables = map(list, zip(*map(random_design, range(count)), strict=True))
    rows = []
    for (_, theirs), model, table in zip(in_r(models, tables, 1e-12).groupby("model"), models, tables, strict=True):
        fit = ours(model, table)
        about = {"family": model.family, "singular": fit["singular"][0], "converged": fit["converged"][0]}
        rows.append(about | differences(fit, theirs))
    found = pd.DataFrame(rows)
    better = found["deviance"] < -1e-3
    differs = (found["b"] > 1e-3) | (found["se"] > 0.03) | (found["df"] > 0.03) | (found["deviance"] > 1e-3)
    print(f"Of {count} designs, {found['singular'].sum()} are singular, and lme4 stopped short in {better.sum()}.")
    print("The largest differences in the rest:")
    print(found[~better].groupby("family")[["b", "se", "df", "deviance"]].max().to_string())
    failed = found[(differs & ~better) | ~found["converged"]]
    if len(failed):
        sys.exit(f"These differ:\n{failed.to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="time the designs whose names have these words")
    parser.add_argument("--random", type=int, default=0, help="compare results on so many random designs")
    parser.add_argument("--no-r", action="store_true", help="time only inasmuch")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", INASMUCH_PROGRESS="lines")
    has_r = bool(shutil.which("Rscript"))
    if not has_r:
        print("There is no Rscript, so lmerTest is not run. On Debian, install r-cran-lmertest.")
    if not options.random:
        time_fits(options.only, has_r and not options.no_r)
    elif has_r:
        compare_random_designs(options.random)


if __name__ == "__main__":
    main()
