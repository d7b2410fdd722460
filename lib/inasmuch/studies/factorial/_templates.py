"""Fill a study's templates with each frame's words, once for each variant."""

import re
from typing import Any, NamedTuple

import pandas as pd

from inasmuch import prose
from inasmuch.errors import InputError
from inasmuch.studies.files.definition import FactorialStudy
from inasmuch.studies.files.design import BAR, FIELD
from inasmuch.tables.checks import MAX_ITEM

MAX_SENTENCES = 1_000_000  # that templates may make
MAX_CHARACTERS = 200_000_000


class Sentence(NamedTuple):
    row: Any  # of its frame, in the user's file
    values: dict[str, str]  # of the frame's and the variant's fields
    labels: dict[str, str]  # its id, frame, experiment and condition
    cells: list[str]  # its regions


def parts(study: FactorialStudy, text: str) -> list[str]:
    """A template or a cell, divided into its regions if the study has several."""
    return [part.strip() for part in text.split(BAR)] if len(study.columns) > 1 else [text]


def fields(study: FactorialStudy) -> list[str]:
    """The columns that the templates and the variants draw on."""
    names = []
    for experiment, templates in study.templates.items():
        wanted = _fields_in(templates)
        for variant in study.variants.get(experiment, [{}]):
            names += [name for name in wanted if name not in variant]
            names += _fields_in(variant)
    if study.templates and not names:
        raise InputError(f"{study.path}: no template has a field from the items. Write one as {{column}}.")
    return list(dict.fromkeys(names))


def _fields_in(texts: dict[str, str]) -> list[str]:
    return [name.lower() for name, _ in FIELD.findall(" ".join(texts.values()))]


def fill(study: FactorialStudy, frames: pd.DataFrame, source: str) -> list[Sentence]:
    """A sentence for each experiment, frame, variant and condition. `source` names the file of the `frames`."""
    each = sum(len(templates) * len(study.variants.get(name, [{}])) for name, templates in study.templates.items())
    if each * len(frames) > MAX_SENTENCES:
        raise InputError(
            f"{source}: {len(frames):,} frames with {each:,} sentences each make {each * len(frames):,}, and "
            f"the limit is {MAX_SENTENCES:,}. Use fewer frames or variants."
        )
    sentences, characters = [], 0
    for experiment, templates in study.templates.items():
        variants = study.variants.get(experiment, [{}])
        regions = {condition: parts(study, template) for condition, template in templates.items()}
        for row, frame in frames.to_dict("index").items():
            place = f"{source}, row {row}"
            for number, variant in enumerate(variants, 1):
                values = frame | {name: _filled(text, frame, place) for name, text in variant.items()}
                name = f"{frame['id']}.{number}" if len(variants) > 1 else frame["id"]
                labels = {"id": name, "frame": frame.get("frame", frame["id"]), "experiment": experiment}
                for condition, written in regions.items():
                    cells = [_filled(part, values, place) for part in written]
                    characters += sum(map(len, cells))
                    if characters > MAX_CHARACTERS:
                        raise InputError(
                            f"{place}: the sentences pass {MAX_CHARACTERS:,} characters. Use fewer frames."
                        )
                    sentences.append(Sentence(row, values, labels | {"condition": condition}, cells))
    return sentences


def _filled(template: str, values: dict[str, str], place: str) -> str:
    def value(field: re.Match[str]) -> str:
        name, is_bare = field.groups()
        text = values[name.lower()]
        if is_bare:
            text = re.sub(r"^an?\s+", "", text, flags=re.IGNORECASE)
        return prose.capitalized(text) if name[0].isupper() else text

    if len(template) > MAX_ITEM or len(text := FIELD.sub(value, template)) > MAX_ITEM:
        raise InputError(f"{place}: a filled template is over-long, past {MAX_ITEM:,} characters. Shorten it.")
    return text
