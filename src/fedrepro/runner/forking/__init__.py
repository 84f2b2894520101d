"""Starts a job as a copy of a process that has imported torch, which saves most of a second.

The driver starts `server.py`, through `handle.py`. Snakemake runs `proxy.py` instead of a job.
The server and the proxy import no other code of ours, so each job reads our code as it starts.
"""

import signal

SOCKET = "jobs.socket"
"""The server's socket is opened from within its folder, as a socket's path must be short."""
SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
"""A job acts on these signals, so its proxy passes them on."""
STREAMS = [0, 1, 2]
"""A job takes over its proxy's standard input, output and error, which have these descriptors."""
