"""The texts that the benchmark scores: (context, continuation) pairs from the studies themselves."""

from collections.abc import Callable

from inasmuch import studies
from inasmuch.papers import anaphora, screening
from inasmuch.studies import markers, slots

Pairs = list[tuple[str, str]]


def marker_variants(count: int = 3) -> Pairs:
    """A few natural passages under every marker and join."""
    study = studies.load("otherwise", "marker")
    variants = markers.candidates(study, markers.load(study, "discosense", limit=count))
    return list(zip(variants["context"], variants["continuation"], strict=True))


def anaphora_templates() -> Pairs:
    """The first 560 released sentences of experiment 1b."""
    sentences = anaphora.load(studies.load("anaphora", "factorial")).sentences
    return [("", text) for text in sentences.loc[sentences["experiment"].str.startswith("exp1b"), "text"].head(560)]


def connective_options() -> Pairs:
    """Fifteen TED-MDB relations with each of their options."""
    study = studies.load("connectives-ted", "slot")
    items = screening.draw(study, screening.screen(study, "ted-mdb"), limit=15)
    return [("", text) for text in slots.candidates(study, items)["continuation"]]


def unrelated_sentences() -> Pairs:
    """Sides of natural passages, no two of which start with the same word."""
    table = markers.load(studies.load("otherwise", "marker"), "discosense")
    return [("", text) for text in {text.split()[0]: text for text in [*table["lhs"], *table["rhs"]]}.values()]


WORKLOADS: dict[str, Callable[[], Pairs]] = {
    "marker variants": marker_variants,
    "anaphora templates": anaphora_templates,
    "connective options": connective_options,
    "unrelated sentences": unrelated_sentences,
}
