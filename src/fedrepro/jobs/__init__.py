"""Describes one frozen job, and carries it out. A job never reads the configuration.

May import the algorithms, `plugins`, `engine`, `store`, `data` and `models`.
"""
