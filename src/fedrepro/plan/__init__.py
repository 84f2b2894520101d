"""Turns studies into jobs with keys, and finds what is stored of each job already.

`planner.py` leads the way. `input_jobs.py` and `training_jobs.py` describe each job, `graph.py`
links it to its inputs, and `finder.py` gives it its key. `status.py` tells the user the outcome.

May import `config`, `jobs` and all that those may. Never `analysis`.
"""
