"""Compare a slot study's choices with the original words, with simple baselines and with people's judgments."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from inasmuch import stats
from inasmuch.provenance import Record, recorded
from inasmuch.studies import slots
from inasmuch.tables import Table
from inasmuch.tables.checks import Problems
from inasmuch.tables.settings import Reading


def hits(choices: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Agreement with the original: a row per item with an original and `system`, with `id`, `sense` and `hit`.

    The systems are those of `choices` (tables from `slots.choose`), then `random` (its exact expectation),
    `most common` (the sense's commonest original among these items) and `most common, held out` (among the other items
    of the sense; random if there are none). Options that tie share the credit. Where a system has no prediction,
    its `hit` is missing.
    """
    known = {name: table.dropna(subset="original") for name, table in choices.items()}
    items = next(iter(known.values()))
    values = {name: share(table, table["original"]) for name, table in known.items()}
    counts = {sense: Counter(originals) for sense, originals in items.groupby("sense")["original"]}
    rows = list(zip(items["sense"], items["original"], items["options"], strict=True))
    values["random"] = 1 / items["options"]
    values["most common"] = [_credit(counts[sense], original, size) for sense, original, size in rows]
    values["most common, held out"] = [_credit(counts[s] - Counter([o]), o, size) for s, o, size in rows]
    parts = [items[["id", "sense"]].assign(system=name, hit=hit) for name, hit in values.items()]
    return pd.concat(parts, ignore_index=True)


def compare(hits: pd.DataFrame, against: str | None = None) -> pd.DataFrame:
    """`stats.paired` for a table of `hits`, without the tests that the baselines do not allow.

    `most common` was chosen on these same items, which flatters it, so it is tested only where it is behind. Its
    held-out version falls below chance in a balanced sample, and is never tested.
    """
    tests = stats.paired(hits, "system", against=against)
    ahead = tests["a"].where(tests["difference"] >= 0, tests["b"])
    untested = (ahead == "most common") | tests[["a", "b"]].eq("most common, held out").any(axis=1)
    tests.loc[untested, ["ci_low", "ci_high", "p"]] = np.nan
    return tests.assign(p_adjusted=stats.adjust(tests["p"]))


def share(chosen: pd.DataFrame, options: pd.Series) -> pd.Series:
    """How much of each item's choice went to the option given for it: 1, 0, or a part of it on a tie.

    `chosen` comes from `slots.choose`, and `options` has its index. The share is missing where either of them is.
    """
    pairs = zip(_best(chosen), options.reindex(chosen.index), strict=True)
    values = [best.count(option) / len(best) if best and pd.notna(option) else np.nan for best, option in pairs]
    return pd.Series(values, chosen.index, float)


def _best(chosen: pd.DataFrame) -> list[list[str]]:
    """The options that each item's choice is shared among. A table without ties needs only `predicted`."""
    rows = zip(chosen["predicted"], chosen.get("best", chosen["predicted"]), strict=True)
    return [[] if pd.isna(first) else best.split(" | ") if " | " in str(best) else [first] for first, best in rows]


def _credit(counts: Counter[str], answer: str, options: int) -> float:
    """The chance that the commonest entry, with ties drawn at random, is `answer`."""
    if not counts:
        return 1 / options
    winners = [option for option, count in counts.items() if count == max(counts.values())]
    return (answer in winners) / len(winners)


def options_by_sense(scored: pd.DataFrame) -> dict[str, list[str]]:
    """The names of each sense's options, in the order given."""
    return {sense: list(options.unique()) for sense, options in scored.groupby("sense")["option"]}


def distribution(table: pd.DataFrame, chosen: str) -> pd.DataFrame:
    """`sense`, `original`, `chosen`, `count` and `share` (of that sense and original), from the column `chosen`.

    Options that tie for a model's `predicted` share that item's count.
    """
    table = table.assign(count=1)
    if chosen == "predicted" and any(len(best) > 1 for best in _best(table)):
        table = table.assign(predicted=_best(table), count=[1 / max(1, len(best)) for best in _best(table)])
        table = table.explode("predicted")
    counts = table.groupby(["sense", "original", chosen], sort=False)["count"].sum().reset_index()
    counts = counts.rename(columns={chosen: "chosen"})
    return counts.assign(share=counts["count"] / counts.groupby(["sense", "original"])["count"].transform("sum"))


def task_sheet(items: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """The items in random order, each with its options in random order and no original, for workers to fill in."""
    random, rows = np.random.default_rng(seed), []
    for item in items.iloc[random.permutation(len(items))].itertuples():
        options = random.permutation([slots.name(option) for option in item.options]).tolist()
        row = {"item": item.id, "worker": "", "choice": "", "context": item.context, "text": item.text}
        rows.append(row | {f"option_{number}": option for number, option in enumerate(options, 1)})
    return pd.DataFrame(rows)


def read_judgments(judgments: Table, items: pd.DataFrame, record: Record = None, **reading: str) -> pd.DataFrame:
    """Read `item`, `worker` and `choice`. Returns `id`, `worker`, `choice`, `sense` and `original`."""
    problems = Problems.read(judgments, ["item", "worker", "choice"], reading=Reading.of(**reading))
    table, options = problems.table, items.set_index("id")["options"].map(lambda all_: [slots.name(o) for o in all_])
    problems.filled("item", "worker")
    problems.unique(["item", "worker"])
    for row, item, choice in table[["item", "choice"]].itertuples():
        if item not in options.index:
            problems.error(row, f"there is no item {item!r}. Use the corpus, seed and limit that made the task sheet.")
        elif slots.name(choice) not in options[item]:
            problems.error(row, f"{choice!r} is not an option of item {item}. Use one of: {', '.join(options[item])}.")
    table = problems.report()
    result = pd.DataFrame({"id": table["item"], "worker": table["worker"], "choice": table["choice"].map(slots.name)})
    result = result.merge(items[["id", "sense", "original"]], on="id")
    return recorded(result, problems.source, record)


def majority(judgments: pd.DataFrame, chosen: pd.DataFrame) -> pd.DataFrame:
    """Per judged item: the crowd's `majority`, and its agreement `with_original` and `with_model`.

    Options that tie for the majority are listed with " | " and share the credit. `most_common` is the agreement of the
    original with the option that the crowd chose most often for the whole sense.
    """
    per_sense = {sense: Counter(choice) for sense, choice in judgments.groupby("sense")["choice"]}
    votes = {name: Counter(choice) for name, choice in judgments.groupby("id")["choice"]}
    rows = []
    judged = chosen[chosen["id"].isin(list(votes))]
    for item, best in zip(judged.itertuples(), _best(judged), strict=True):
        own, known = votes[item.id], pd.notna(item.original)
        rows.append(
            {
                "id": item.id,
                "sense": item.sense,
                "judgments": own.total(),
                "majority": " | ".join(sorted(option for option in own if own[option] == max(own.values()))),
                "with_original": _credit(own, item.original, item.options) if known else np.nan,
                "with_model": np.mean([_credit(own, option, item.options) for option in best]) if best else np.nan,
                "most_common": _credit(per_sense[item.sense], item.original, item.options) if known else np.nan,
            }
        )
    return pd.DataFrame(rows)


def association(judgments: pd.DataFrame, permutations: int = 9999, seed: int = 0) -> pd.DataFrame:
    """Per sense, does the crowd's choice depend on the original connective?

    `chi2` and `df` are the paper's statistic. Its usual p-value would take an item's judgments as independent, so
    `p_permutation` shuffles the originals among items instead. `p_adjusted` is its Holm correction over senses.
    """

    def test(group: pd.DataFrame) -> dict[str, Any]:
        votes = pd.crosstab(group["id"], group["choice"])
        originals = pd.get_dummies(group.drop_duplicates("id").set_index("id")["original"][votes.index]).to_numpy(float)
        if originals.shape[1] < 2 or votes.shape[1] < 2:
            return {"items": len(votes)} | dict.fromkeys(["chi2", "df", "p_permutation"], np.nan)
        fit = chi2_contingency(originals.T @ votes.to_numpy(), correction=False)
        orders = np.random.default_rng(seed).permuted(np.tile(np.arange(len(votes)), (permutations, 1)), axis=1)
        observed = originals[orders].transpose(0, 2, 1) @ votes.to_numpy()
        expected = observed.sum(2, keepdims=True) * observed.sum(1, keepdims=True) / len(group)
        extreme = (((observed - expected) ** 2 / expected).sum((1, 2)) >= fit.statistic - 1e-9).sum()
        return {
            "items": len(votes),
            "chi2": fit.statistic,
            "df": float(fit.dof),
            "p_permutation": (extreme + 1) / (permutations + 1),
        }

    table = stats.by_group(judgments.dropna(subset="original"), ["sense"], test)
    return table.assign(p_adjusted=stats.adjust(table["p_permutation"]))


def cases(judgments: pd.DataFrame, chosen: pd.DataFrame, lead: float = 0.2, recovery: float = 0.5) -> pd.DataFrame:
    """The paper's cases (§5.2), for each sense and original connective.

    The crowd prefers a connective if its share of the judgments leads every other's by `lead`. Case 1: no preference.
    Case 2: the original is preferred; 2A if the model picks it on at least `recovery` of those items, otherwise 2B.
    Case 3: another connective is preferred. Where the model has no prediction, case 2 stays undivided.
    """
    recovered = share(chosen, chosen["original"])

    def case(group: pd.DataFrame) -> dict[str, Any]:
        if group.empty:
            return dict.fromkeys(["items", "favourite", "lead", "model_recovers", "case"])
        shares, original = group["choice"].value_counts(normalize=True), group["original"].iloc[0]
        margin = shares.iloc[0] - (shares.iloc[1] if len(shares) > 1 else 0)
        model = recovered[chosen["id"].isin(group["id"])].mean()
        found = "2" if pd.isna(model) else "2A" if model >= recovery else "2B"
        kind = "1" if margin < lead - 1e-9 else "3" if shares.index[0] != original else found
        return {
            "items": group["id"].nunique(),
            "favourite": shares.index[0],
            "lead": margin,
            "model_recovers": model,
            "case": kind,
        }

    return stats.by_group(judgments.dropna(subset="original"), ["sense", "original"], case)
