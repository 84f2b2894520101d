"""Starts a job as a copy of a process that has imported torch, which saves most of a second.

The driver starts `server.py`, through `handle.py`. Snakemake runs `proxy.py` in a job's place.
Those two import no other code of ours, so each job still reads that as it is when the job starts.
"""

import signal

SOCKET = "jobs.socket"
"""The server's socket is opened from within its folder, as a socket's path must be short."""
SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
"""These are the signals that a job acts on."""
STREAMS = [0, 1, 2]
"""These are the descriptors of standard input, output and error."""
