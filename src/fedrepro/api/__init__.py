"""Training one run and opening a trained one, from Python.

May import all but `cli` and `runner`.
"""
