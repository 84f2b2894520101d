"""From what users type to validated studies.

May import the algorithms, `plugins`, `engine`, `store`, `data` and `models`.
"""
