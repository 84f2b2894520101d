"""A backend trains a cohort, by the general path or by one of the fast paths.

May import the rest of `engine`, but for the server and the loop.
"""

KERNELS = 3
"""`KERNELS` is the version of our arithmetic. Raise it with any change to how a run rounds."""
