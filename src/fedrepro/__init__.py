"""Reproduce FedCor and CBAFed."""

__version__ = "0.1.0"
