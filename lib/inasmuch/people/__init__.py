"""People's data: reading times, ratings and choices."""

from inasmuch.people._item_ratings import ratings
from inasmuch.people._sentence_ratings import rated_sentences

__all__ = ["rated_sentences", "ratings"]
