"""Which work is known to be done before which. All of it really runs at once, in Python's order.

Each stream numbers its launches. A *clock* holds, for each stream, the number of some launch there.
"""

import warnings
from contextlib import contextmanager


class Race(RuntimeError):
    """A real GPU would be free to do these two things in either order."""


def advance(clock, other):
    for stream, launch in other.items():
        clock[stream] = max(clock.get(stream, 0), launch)


class Stream:
    def __init__(self):
        self.done = {self: 0}  # what its next launch is sure to come after
        self.freed = {}  # the last uses of memory that its next allocation may be given

    def wait_stream(self, other):
        advance(self.done, other.done)

    def must_follow(self, clock, what):
        for stream, launch in clock.items():
            if self.done.get(stream, 0) < launch:
                raise Race(f"a stream {what}, and has not waited for it")


class Memory:
    """Marks a storage as the GPU's. Like torch's allocator, it goes back to its own stream."""

    def __init__(self, stream):
        self.stream = stream
        self.written = {}
        self.used = {}
        self.recorded_streams = set()

    def __del__(self):
        unannounced = self.used.keys() - self.recorded_streams
        advance(self.stream.freed, {stream: self.used[stream] for stream in unannounced})


class Device:
    def __init__(self):
        self.stream = Stream()
        self.streams = {self.stream}
        self.done = {}  # what the host has waited for
        self.graph = None  # the one that is being recorded
        self.sync_debug_mode = "default"

    def set_sync_debug_mode(self, mode):
        self.sync_debug_mode = mode

    @contextmanager
    def using(self, stream):
        before = self.stream
        self.stream = stream
        self.streams.add(stream)
        try:
            yield
        finally:
            self.stream = before

    def wait(self):
        """The host waits for the current stream."""
        if self.graph:
            raise RuntimeError("operation not permitted when stream is capturing")
        if self.sync_debug_mode == "warn":
            warnings.warn("called a synchronizing CUDA operation", stacklevel=1)
        advance(self.done, self.stream.done)

    def synchronize(self):
        self.wait()
        for stream in self.streams:
            advance(self.done, stream.done)

    def allocate(self, storage):
        stream = self.stream
        advance(stream.done, self.done)
        stream.must_follow(dict(stream.freed), "may be given freed memory that another still uses")
        storage.memory = Memory(stream)

    def launch(self, read, written):
        stream = self.stream
        advance(stream.done, self.done)
        stream.done[stream] += 1
        for memory in read:
            stream.must_follow(memory.written, "reads what another writes")
            memory.used[stream] = stream.done[stream]
        for memory in written:
            stream.must_follow(memory.used, "writes what another uses")
            memory.used[stream] = stream.done[stream]
            memory.written = {stream: stream.done[stream]}
