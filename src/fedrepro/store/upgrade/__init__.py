"""Gives what the releases 271c721 and 40cc510 stored, in format 1, today's form.

No other code asks how old a file is. The tables here describe those releases, and never change.
"""
