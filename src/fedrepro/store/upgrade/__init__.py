"""Converts format 1, which the releases 271c721 and 40cc510 wrote, to today's format.

No other code asks how old a file is. The tables here describe those releases, and never change.
"""
