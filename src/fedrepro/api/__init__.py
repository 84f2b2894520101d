"""What users call from Python: running a configuration, training a run, and opening results.

May import all but `cli` and `doctor`.
"""
