"""Choose a connective for two clauses, as a text generator must."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from inasmuch import aggregate, parsing, prose, studies
from inasmuch.errors import InputError
from inasmuch.studies.slots.filling import ENGLISH, OTHER_HALF, SLOT, fill, name
from inasmuch.studies.slots.items import sense_name
from inasmuch.surprisal import Scorer


def rank_connectives(
    arg1: str, arg2: str, sense: str, scorer: Any = None, options: Sequence[str] | None = None
) -> pd.DataFrame:
    """Rank the connectives that can join `arg1` and `arg2` in a PDTB-3 `sense`, such as "Reason" or "Contrast".

    Each is tried in three ways: after a comma, with no comma, and at the start of a new sentence. A connective's
    `probability` is its share of the probability of all these texts, and `text` is its most probable one. `scorer`
    defaults to GPT-2. `options` replaces the sense's connectives, and is written as in a study file.

    >>> table = rank_connectives("We took the stairs.", "The lift was broken.", "Reason", options=["for", "because"])
    >>> table["connective"].tolist()
    ['because', 'for']
    """
    study = studies.load("connectives", "slot")
    if not arg1.strip() or not arg2.strip() or SLOT in arg1 + arg2:
        raise InputError(f"Give two arguments as plain text, with no {SLOT} in them.")
    options = options or study.options.get(sense_name(study, sense) or "")
    if not options:
        raise InputError(f"Unknown sense {sense!r}. Use one of {', '.join(study.options)}, or give `options`.")

    left = parsing.mid_sentence(arg1.strip())
    right = prose.before_marker(parsing.mid_sentence(arg2.strip()), "sentence", ENGLISH)
    frames = [f"{OTHER_HALF} {prose.before_marker(left, join, ENGLISH)} {SLOT} {right}" for join in ENGLISH.joins]
    rows = [(name(option), fill(frame, option)) for option in options for frame in frames]
    texts = pd.DataFrame(rows, columns=["connective", "text"]).drop_duplicates(ignore_index=True)
    texts["log_p"] = -aggregate.total((scorer or Scorer()).tokens("", texts["text"]))

    by_connective = texts.sort_values("log_p", ascending=False).groupby("connective", as_index=False)
    table = by_connective.agg(log_p=("log_p", logsumexp), text=("text", "first"))
    table["probability"] = softmax(np.asarray(table["log_p"], float))
    return table.sort_values("probability", ascending=False, ignore_index=True)[["connective", "probability", "text"]]
