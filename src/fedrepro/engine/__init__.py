"""The engine is the one round loop, with the server, clients and state that all algorithms share.

`loop.py` runs the rounds, and `rounds.py` calls the hooks of `algorithm.py` for one of them. Hooks
see only `server.py`, whose requests `dispatcher.py` makes into the turns of `client.py`. Each of
these imports only those after it.

May import `data` and `models`. It names no algorithm but plain FedAvg.
"""
