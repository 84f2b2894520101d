"""The ways of training a cohort: the general path, and the fast paths.

May import the rest of `engine`, but for the server and the loop.
"""
