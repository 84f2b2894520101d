"""Reads and writes what is on disk: the cache and results folders. See docs/formats.md.

`cache.py` has one job's folder, and `folder.py` a results folder, whose runs are as in `sealed.py`.
`record.py` and `manifest.py` define the JSON files. `copies.py` lists all that is stored.

May import `data`.
"""
