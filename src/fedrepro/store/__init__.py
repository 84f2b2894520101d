"""What is on disk: the cache and results folders. docs/formats.md describes the files.

May import `data`.
"""
