"""Opens data that a user hands over as arrays.

They come in an `.npz` file (`npz.py`), from a function (`function.py`) or from a notebook's memory
(`saved.py`). `readers/own_arrays.py` then checks and splits them.

May import `image_files`, whose checks it shares.
"""
