"""`fedrepro verify`: trains the first rounds of stored runs afresh, and compares the numbers.

`command.py` leads through it. `sample.py` chooses the runs, and a supplier finds their inputs.
Each `Check` then trains one run again, and `judging.py` decides its outcome.

May import all but `cli`, `api`, `doctor` and `runner`. It stores nothing.
"""
