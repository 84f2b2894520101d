"""From studies to keyed jobs, and to what is stored of each already.

May import `config`, `jobs` and all that those may. Never `analysis`.
"""
