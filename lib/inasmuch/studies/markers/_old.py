"""What single notebooks still have to take into their cells. Delete each with its last user.

| Was | Is |
| --- | --- |
| passages.load; markers.variants | markers.load; markers.candidates |
| markers.score(study, variants, scorer), and score_masked | alternatives.tokens(candidates, scorer or mask_scorer) |
| best_joins(variants, values), and rank and centred of that | alternatives.rank(candidates.assign(score=values)) |
| rank(kept, values) | alternatives.rank(kept.assign(score=values)); judge and predictions rank for themselves |
| rank(kept, control=True) | alternatives.choose(kept.assign(answer=kept["function"])) |
| predictions(ranking, passages) | markers.predictions(study, scored, passages) |
| against_constant(judged, system, by, baseline) | markers.against(judged, system, by, baseline) |
| by_position(rivals(...)) | markers.by_position(judged, by) |
| against_rivals(rivals(...)) | markers.against(strict rows of judged, system, by, ["constant", "positional"]) |
| confusion(study, predictions) | alternatives.confusion(predictions, study.functions) |
| rules(study); accepted(study) | study.rules; markers.method(study, passages) |
| wins by marker and label; accuracy by margin (add both to otherwise_acceptability) | markers.wins; markers.by_margin |
| balanced accuracy with its test | markers.balanced(judged, by) |
| plots.marker_boxes(centred(kept)) | plots.marker_boxes(kept, passages), which splits by label |
"""

import numpy as np
import pandas as pd

from inasmuch import alternatives, stats
from inasmuch.studies.files.definition import CONTROL


def control_share(kept: pd.DataFrame, passages: pd.DataFrame) -> pd.DataFrame:
    """Per `label`, the `share` of passages whose best marker is the control, with its interval."""
    top = passages[["id", "label"]].merge(alternatives.choose(kept.assign(answer=kept["function"])))
    top = top.dropna(subset="label").sort_values("label")
    return stats.accuracy(top.assign(hit=top["predicted"] == CONTROL), ["label"]).rename(columns={"accuracy": "share"})


def cross_validate(judged: pd.DataFrame, choice: str, folds: int = 5, seed: int = 0) -> pd.DataFrame:
    """Keep, for each passage, the rows of the `choice` that did best on the other folds (the first on a tie)."""
    names = np.random.default_rng(seed).permutation(judged["id"].unique().tolist())
    fold = judged["id"].map({name: number % folds for number, name in enumerate(names)})
    kept = [judged.iloc[:0]]
    for _, held_out in judged.groupby([fold, "rule", "k"]):
        same_task = (judged["rule"] == held_out["rule"].iloc[0]) & (judged["k"] == held_out["k"].iloc[0])
        others = judged[same_task & ~judged.index.isin(held_out.index)].groupby(choice, sort=False)["hit"].mean()
        kept += [held_out[held_out[choice] == others.idxmax()]] if others.notna().any() else []
    return pd.concat(kept).sort_index()
