"""Data that comes as a file for each image: listed, checked, split and decoded.

May import the modules of `data` itself. Start at reader.py.
"""
