"""Data that is read an image at a time: listed, checked, split and resized.

May import the modules of `data` itself. Start at reader.py.
"""
