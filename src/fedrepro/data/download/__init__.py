"""Finds or fetches published files, and verifies them.

`official.py` lists each built-in data set's files. `search.py` looks for those on disk, or has
`transfer.py` download them, and keeps only what passes `checks.py`.
`pretrained.py` fetches a model's weights.

May import the modules of `data` itself.
"""
