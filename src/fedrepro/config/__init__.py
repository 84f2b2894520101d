"""Turns what users type into validated studies and their variants.

Start at `studies.py`, which loads a file, and go on to `variants.py`, which expands each study's
`methods`. `sections.py` declares the settings. The planner then has `suitability.py`, `effects.py`
and `measurable.py` refuse what makes no sense with the data.

May import the algorithms, `plugins`, `engine`, `store`, `data` and `models`.
"""
