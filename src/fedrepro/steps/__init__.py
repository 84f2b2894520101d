"""One thin script a rule, each runnable with `python -m`."""
