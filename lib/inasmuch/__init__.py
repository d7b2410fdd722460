"""Study discourse with language-model surprisal. docs/api.md lists the public names.

>>> import inasmuch
>>> tokens = inasmuch.Scorer("distilbert/distilgpt2").tokens("Nora locked the", "door.")
>>> inasmuch.aggregate.total(tokens).round(2).tolist()
[4.46]
"""

from typing import TYPE_CHECKING

import lazy_loader

from inasmuch._run import old_copies as _old_copies

if TYPE_CHECKING:
    from inasmuch.classifier import classify
    from inasmuch.infilling import MaskScorer
    from inasmuch.studies.slots.ranking import rank_connectives
    from inasmuch.surprisal import Scorer

__version__ = "0.3.0"
__all__ = ["MaskScorer", "Scorer", "classify", "rank_connectives"]

# Imported on first use, since `--help` needs none of them.
_MODULES = """
    aggregate alternatives contrasts errors plots pmi prevalence results stats studies surprisal tables word_rows words
"""
_NAMES = {
    "classifier": ["classify"],
    "infilling": ["MaskScorer"],
    "studies.slots.ranking": ["rank_connectives"],
    "surprisal": ["Scorer"],
}
__getattr__, __dir__, _ = lazy_loader.attach(__name__, _MODULES.split(), _NAMES)

_old_copies.watch()
