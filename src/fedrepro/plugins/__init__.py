"""Runs users' own files, and tells when they or ours have changed.

May import only the package's top-level helpers, such as `files`, and its list of public names.
"""
