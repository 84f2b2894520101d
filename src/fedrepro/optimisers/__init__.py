"""An optimiser corrects clients' gradients, or applies their average. Each algorithm has a file.

May import `engine`, `data` and `models`.
"""
