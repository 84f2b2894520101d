"""Data that a user hands over as arrays: in an `.npz` file, or from a function.

May import `image_files`, whose checks it shares. Start at `readers/own_arrays.py`.
"""
