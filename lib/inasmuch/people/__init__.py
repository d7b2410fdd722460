"""People's data: reading times, ratings and choices."""
