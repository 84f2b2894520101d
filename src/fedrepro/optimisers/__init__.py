"""How clients' gradients are corrected, and how their average is applied. One file an algorithm.

May import `engine`, `data` and `models`.
"""
