"""A selector chooses who trains. Each has a file of its own.

May import `engine`, `data` and `models`.
"""
