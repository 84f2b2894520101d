"""`fedrepro verify`: trains the first rounds of stored runs afresh, and compares the numbers.

May import all but `cli`, `api`, `doctor` and `runner`. It stores nothing.
"""
