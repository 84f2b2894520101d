"""How clients without labels train: one file a method.

May import `engine`, `data` and `models`.
"""
