"""Finds or fetches published files, and verifies them.

May import the modules of `data` itself.
"""
