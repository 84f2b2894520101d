"""The ways of training a cohort: the general one, and shortcuts for two models.

May import the rest of `engine`, but for the server and the loop.
"""
