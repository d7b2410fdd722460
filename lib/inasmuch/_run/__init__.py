"""Run notebooks: one, or a sweep of them."""
