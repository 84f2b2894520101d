"""Gathers what `fedrepro publish --with-code` adds to a published folder. Start at `bundle.py`."""
