"""The one round loop, and the server, clients and state that all algorithms share.

May import `data` and `models`. It names no algorithm but plain FedAvg.
"""
