"""Takes data sets from their files to arrays, and deals those to clients.

`spec.py` has what users type under `dataset:`. `catalog.py` is the way in to every kind of data: it
fetches files (`download/`), and has one of the `readers/` sum them up for planning (`summary.py`)
or write them for training (`writing.py`, `prepared.py`). `partition/` then says who holds what.

May import `plugins`, to call users' functions, and the package's top-level helpers.
"""
