"""A semi-supervised method says how clients without labels train. Each has a file of its own.

May import `engine`, `data` and `models`.
Planning loads these classes, so torch is imported only within the functions that call it.
"""
