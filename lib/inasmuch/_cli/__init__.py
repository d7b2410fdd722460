"""The `inasmuch` command. Anything slow to import is imported by the subcommand that needs it."""

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inasmuch import __version__
from inasmuch.environment import refuse_login
from inasmuch.errors import InasmuchError, InasmuchWarning


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="inasmuch", description="Study discourse with language-model surprisal.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    init = command("init", "Lay out editable example studies, the notebooks and the docs.")
    init.add_argument("folder", metavar="DIR", type=Path)

    check = command("check", "Show the first texts of a table or a study as a model will read them, or what is wrong.")
    check.add_argument("file", metavar="FILE", help="a table, as for `score`; or a study file, or its folder")
    check.add_argument("items", metavar="ITEMS", nargs="?", default="", help="items to use in place of a study's own")

    run = command("run", "Run a notebook or a study file, and write its tables, figures and report.")
    run.add_argument("notebook", metavar="NOTEBOOK", help="a notebook's name or path, or a study file (.toml)")
    run.add_argument(
        "-p", dest="parameters", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="set a parameter"
    )
    run.add_argument("--out", metavar="DIR", type=Path, required=True, help="the folder for the results")

    sweep = command("sweep", "Run a notebook over a grid of parameters, and stack the runs' tables.")
    sweep.add_argument("file", metavar="RUNS.toml", type=Path, help="the notebook, its [parameters] and its [grid]")
    sweep.add_argument(
        "-p", dest="parameters", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="set a variable"
    )
    sweep.add_argument("--out", metavar="DIR", type=Path, required=True, help="the folder for the results")
    sweep.add_argument("--jobs", metavar="N", type=int, default=1, help="runs at a time, each with its own model (1)")

    score = command("score", "Write the surprisal of each item, word or token as CSV.")
    score.add_argument("file", metavar="FILE", help="a table with `continuation` (or `text`) and optionally `context`")
    score.add_argument("--model", default="openai-community/gpt2", help="a Hugging Face name or a folder (%(default)s)")
    score.add_argument("--revision", help="a branch, tag or commit of the model")
    score.add_argument(
        "--level", choices=["item", "word", "token"], default="item", help="a row for each (%(default)s)"
    )
    score.add_argument("--unit", choices=["nats", "bits"], default="nats")
    score.add_argument("--end", action="store_true", help="also score the end of the text")
    score.add_argument("--measures", metavar="NAMES", default="", help="add entropy, rank or both: entropy,rank")
    score.add_argument("--temperature", metavar="T", type=float, default=1.0, help="divide the logits by this first")
    start = score.add_mutually_exclusive_group()
    start.add_argument("--bos", metavar="TOKEN", help="the token to put first (the one that opens a document)")
    start.add_argument("--no-bos", action="store_true", help="put no BOS token first; the first token has no score")
    score.add_argument("--windows", action="store_true", help="score long texts in overlapping windows")
    score.add_argument("--no-cache", action="store_true", help="neither read nor write the score cache")
    score.add_argument(
        "--provenance", action="store_true", help="add columns for the model, unit, start token and so on"
    )
    for subcommand in (score, check):
        subcommand.add_argument("--separator", help="what joins the pieces of a text (a space, where writers put one)")
        subcommand.add_argument("--language", default="en", help="of the texts and their frequencies (%(default)s)")
        wide = subcommand.add_argument_group("a column per region or per condition")
        wide.add_argument("--regions", metavar="COLUMNS", help="join these into one text, with a row for each region")
        wide.add_argument("--conditions", metavar="COLUMNS", help="score each of these as a text of its own")
        rows = subcommand.add_argument_group("a word per row (the same rows come back, in the same order)")
        rows.add_argument("--word", metavar="COLUMN", help="the column of words")
        rows.add_argument("--by", metavar="COLUMNS", help="what tells the texts apart, such as item,condition")
        rows.add_argument("--order", metavar="COLUMNS", help="what numbers a text's words (the order of the rows)")
        rows.add_argument("--spaced", action="store_true", help="keep a space before a row that is only punctuation")
        if subcommand is score:
            rows.add_argument("--add", metavar="NAMES", help="any of length,zipf,position,context_tokens")
            rows.add_argument("--previous", metavar="N", type=int, default=0, help="add the values of N earlier words")
    words = score.add_argument_group("with --level word or --word")
    words.add_argument("--segmentation", metavar="COLUMN", help="a column with your own words, separated by spaces")
    words.add_argument("--parser", help="a spaCy pipeline or language code (en_core_web_sm)")
    words.add_argument("--tags", action="store_true", help="add lemma, part of speech, tag and dependency")
    words.add_argument("--corrected", action="store_true", help="the word probability of Pimentel and Meister (2024)")

    mine = command("mine", "Write a row for each occurrence of a marker in raw English text, as CSV.")
    mine.add_argument("paths", metavar="PATH", type=Path, nargs="+", help="text files, folders or tables")
    mine.add_argument("--marker", metavar="WORD", required=True, help="one word, or several in quotation marks")
    mine.add_argument("--text", metavar="COLUMNS", help="a table's column of texts, or several: title,body")
    mine.add_argument("--encoding", metavar="NAME", help="of files that are not Unicode, such as mac_roman")
    mine.add_argument("--quotes", choices=["csv", "literal"], help="quotation marks enclose cells, or are text")

    classify = command("classify", "Give each passage a function of 'otherwise', with probabilities and evidence.")
    classify.add_argument("file", metavar="FILE", help="a table with `lhs` and `rhs`, or with `passage`")
    classify.add_argument("--weights", metavar="FILE", help="weights that you fitted, in place of the shipped ones")

    for subcommand in (check, run, sweep, score, classify):
        reading = subcommand.add_argument_group("reading a table")
        reading.add_argument("--text", metavar="COLUMN", help="the column of texts, whatever its name")
        reading.add_argument(
            "--context", metavar="COLUMNS", type=_or_none, help="what comes before each text, or none for nothing"
        )
        reading.add_argument("--encoding", metavar="NAME", help="of a file that is not Unicode, such as mac_roman")
        reading.add_argument("--quotes", choices=["csv", "literal"], help="quotation marks enclose cells, or are text")
        reading.add_argument("--markup", choices=["shown", "literal"], help="take marks such as [ ] out, or score them")
        if subcommand in (check, run, sweep):
            reading.add_argument("--missing", metavar="CODES", help="numbers that mean a missing value, or none")
    for subcommand in (run, sweep, score):
        model = subcommand.add_argument_group("the model")
        model.add_argument("--prefix-space", action="store_true", help="put a space before a text's first word")
        model.add_argument(
            "--max-context",
            metavar="N",
            type=int if subcommand is score else str,  # the notebook checks its own parameter
            help="predict each token from at most N earlier tokens",
        )
        model.add_argument("--pll", choices=["within_word_l2r", "original"], help="for a masked model (the first)")
        model.add_argument("--endpoint", metavar="URL", help="an OpenAI-compatible server that has the model")
        model.add_argument("--tokenizer", metavar="NAME", help="a served model's tokenizer, if its name differs")
    for subcommand in (run, sweep, score, classify):
        hardware = subcommand.add_argument_group("hardware")
        hardware.add_argument("--device", help="cpu, cuda, cuda:1 or mps (the best one present)")
        if subcommand is not classify:
            hardware.add_argument("--dtype", choices=["float32", "bfloat16", "float16"], help="less is less exact")
            hardware.add_argument("--device-map", help="auto spreads a large model over several devices")
            hardware.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler to spread the scoring over")
    return parser


def _or_none(columns: str) -> str:
    return columns or "none"


def _show_warning(message: Any, category: type[Warning], *_: Any, **__: Any) -> None:
    print(f"{'Warning' if issubclass(category, InasmuchWarning) else category.__name__}: {message}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    stop = signal.signal(signal.SIGTERM, signal.default_int_handler)  # a batch queue's kill cleans up like Ctrl-C
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            refuse_login(getattr(arguments, "endpoint", ""))
            from inasmuch._cli import commands

            getattr(commands, arguments.command)(arguments)
    except InasmuchError as error:
        print(f"inasmuch: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        print(f"inasmuch: {error}. The output is incomplete. Check the path and the free disk space.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("inasmuch: stopped. Run the same command to go on from the cached scores.", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, stop)
    return 0
