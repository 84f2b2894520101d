"""How clients without labels train: one file a method.

May import `engine`, `data` and `models`.
Planning loads these classes, so torch is imported only within the functions that call it.
"""
