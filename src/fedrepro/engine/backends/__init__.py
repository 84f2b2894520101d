"""The ways of training a cohort: the general path, and fast paths for two models.

May import the rest of `engine`, but for the server and the loop.
"""
