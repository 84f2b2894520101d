"""Data sets, from their files to arrays, and how those are dealt to clients.

May import `plugins`, to call users' functions, and the package's top-level helpers.
"""
