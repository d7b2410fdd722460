"""What `marker_design` reports when the labels are shuffled, and balanced accuracy's test against chance."""

import numpy as np
import pandas as pd

from calibration import Case, Outcomes, excludes, tested
from inasmuch import alternatives, stats
from inasmuch.studies import markers

_SHARES = [0.6, 0.3, 0.1]


def _weights_on_chosen(seen: pd.DataFrame, known: pd.Series, unseen: pd.DataFrame) -> pd.DataFrame:
    chosen = seen[seen["option"].isin(alternatives.select(seen, known, 6))]
    return alternatives.calibrate(chosen, known).score(unseen)


def designed(random: np.random.Generator, effect: float) -> Outcomes:
    """60 passages under 12 markers with head starts. Under the null, the labels have nothing to do with the scores."""
    labels = pd.Series(random.permutation(np.repeat(range(3), [36, 18, 6])))
    scored = pd.MultiIndex.from_product([labels.index, range(12)], names=["id", "option"]).to_frame(index=False)
    scored["answer"] = scored["option"] % 3
    is_right = scored["answer"] == scored["id"].map(labels)
    scored["score"] = random.normal(size=len(scored)) + np.tile(random.normal(size=12), 60) - effect * is_right
    chosen = alternatives.choose(alternatives.held_out(scored, labels, _weights_on_chosen)).set_index("id")
    judged = chosen.assign(label=labels, rule="strict", k=1, system="weights", constant=1.0 * (labels == 0))
    judged = judged.assign(hit=1.0 * (judged["predicted"] == judged["label"])).reset_index()
    lead, is_significant = tested(markers.against(judged, "system").iloc[0], "difference")
    balanced = markers.balanced(judged).iloc[0]
    return {
        "Design: beats the constant answer": (max(0, lead), is_significant and lead > 0),
        "Design: balanced accuracy": (balanced["balanced"] - 1 / 3, bool(balanced["p"] < 0.05)),
    }


def documents(random: np.random.Generator, effect: float) -> Outcomes:
    """150 uses in 30 uneven documents. Each document favours one label, and independently one prediction."""
    sizes = 1 / np.arange(3, 33)
    document = random.choice(30, 150, p=sizes / sizes.sum())

    def drawn() -> np.ndarray:
        favourite = random.choice(3, 30, p=_SHARES)[document]
        return np.where(random.random(150) < 0.5, favourite, random.choice(3, 150, p=_SHARES))

    labels = drawn()
    predicted = np.where(random.random(150) < effect, labels, drawn())
    rows = pd.DataFrame({"label": labels, "predicted": predicted, "hit": labels == predicted, "document": document})
    found = stats.balanced_accuracy(rows, cluster="document", predicted="predicted").iloc[0]
    return {
        "Balanced accuracy: against chance": (found["balanced"] - found["chance"], bool(found["p"] < 0.05)),
        "Balanced accuracy: interval": excludes(found, "balanced", found["chance"], "balanced"),
    }


CASES = [
    Case("60 passages, 12 markers, shuffled labels", designed, 1.5, sets=300),
    Case("150 uses in 30 uneven documents", documents, 0.4),
]
