"""Data sets, from their files to arrays, and how those are dealt to clients.

May import only the package's top-level helpers, such as `files`.
"""
