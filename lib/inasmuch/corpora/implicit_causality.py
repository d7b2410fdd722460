"""Implicit causality: after *The man admired the woman because*, people go on about the woman.

After *amazed* they go on about the man. Ferstl, Garnham and Manouilidou (2011) measured this bias for each verb in
people's continuations. Davis and van Schijndel (2020) put 246 of the verbs in sentences whose two nouns differ in
gender, so that a pronoun shows which of them is meant.
"""

import pandas as pd

from inasmuch.corpora import downloads
from inasmuch.provenance import Record, recorded

_NAME = "implicit-causality"
NOUN_PAIRS = 4  # the first of the release's 14: man and woman, boy and girl, father and mother, uncle and aunt


def items(record: Record = None) -> pd.DataFrame:
    """A row per item and condition: `id`, `frame`, `condition`, `clause`, `link`, `pronoun` and `rating`.

    An item is a verb between two nouns in one order, and its `frame` is the verb. A condition such as `because_subject`
    gives the connective, which is in `link`, and the noun that the pronoun refers to. The sentences with *because* are
    the release's, and we make those with *so* from them. `rating` is people's bias after *because*, from -100 (always
    the object) to 100 (always the subject).
    """
    released = pd.read_csv(downloads.fetch(_NAME) / "stimuli" / "IC_mismatch.csv")
    released = released[released["item"] < NOUN_PAIRS]
    parts = released["sent"].str.extract(r"(?P<clause>The (?P<noun>\w+) .+) because (?P<pronoun>s?he)$")
    referent = released["isHigh"].map({1: "subject", 0: "object"})
    by_connective = []
    for connective in ("because", "so"):
        columns = {
            "id": released["verb"] + "/" + parts["noun"],
            "frame": released["verb"],
            "condition": f"{connective}_" + referent,
            "clause": parts["clause"],
            "link": connective,
            "pronoun": parts["pronoun"],
            "rating": released["bias"],
        }
        by_connective.append(pd.DataFrame(columns))
    table = pd.concat(by_connective).sort_values("id", kind="stable", ignore_index=True)
    return recorded(table, downloads.source(_NAME), record)
