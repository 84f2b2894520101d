"""Finds groups: images, such as one patient's, that are too alike to be on both sides of a split.

Groups may show in subfolders (`subfolders.py`), in a table's columns (`in_columns.py`) or in a
part of the files' names (`in_names.py`). Start at `hidden.py`, which looks for those that no
setting names. Values are suspected of being groups if they repeat and go with the label, which
`agreement.py` decides.
"""
