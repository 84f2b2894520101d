"""The ways of training a cohort: the general path, and the fast paths.

May import the rest of `engine`, but for the server and the loop.
"""

KERNELS = 3
"""The version of our own arithmetic. Raise it with any change that rounds a run otherwise."""
