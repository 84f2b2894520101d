"""Writes what Python holds in memory as the files that the command line would be given.

May import `config` and all below it.
"""
