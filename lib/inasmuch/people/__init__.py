"""People's data: reading times, ratings and choices."""

from inasmuch.people.item_ratings import ratings

__all__ = ["ratings"]
