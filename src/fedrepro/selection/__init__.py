"""Who trains: one file a selector.

May import `engine`, `data` and `models`.
"""
