"""Curves as TensorBoard's two loaders read them, and as rounds.csv has them."""

import subprocess
import time
from collections import defaultdict
from contextlib import contextmanager
from math import isnan

import grpc
import pytest
import tensorboard_data_server
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.context import RequestContext
from tensorboard.data.grpc_provider import GrpcDataProvider, make_stub
from tensorboard.util.tensor_util import make_ndarray

NOT_CURVES = ["study", "method", "label", "seed", "key", "phase", "round"]


def as_tabled(rounds):
    """Return the points of each run's curves, as rounds.csv has them to six decimals."""
    curves = defaultdict(list)
    for _, row in rounds.iterrows():
        run = f"{row['study']}/{row['label']}/seed-{row['seed']}"
        for column, value in row.drop(NOT_CURVES).dropna().items():
            tag = f"warmup/{column}" if row["phase"] == "warmup" else column
            curves[run, tag].append((row["round"], pytest.approx(value, rel=1e-6, abs=1e-6)))
    return dict(curves)


def as_written(results):
    return PythonLoader(results / "tensorboard").curves()


class PythonLoader:
    """It reads on from where it stopped, as `tensorboard --load_fast false` does."""

    def __init__(self, folder):
        self.folder = str(folder)
        self.events = EventMultiplexer(size_guidance={"tensors": 0})

    def curves(self):
        self.events.AddRunsFromDirectory(self.folder).Reload()
        curves = defaultdict(list)
        for run, tags in self.events.Runs().items():
            for tag in tags["tensors"]:
                for point in self.events.Tensors(run, tag):
                    curves[run, tag].append((point.step, make_ndarray(point.tensor_proto).item()))
        return dict(curves)


class RustLoader:
    """It asks TensorBoard's default data server."""

    def __init__(self, address, channel):
        self.provider = GrpcDataProvider(address, make_stub(channel))

    def tags(self):
        runs = self.provider.list_scalars(RequestContext(), experiment_id="", plugin_name="scalars")
        return set().union(*runs.values())

    def curves(self):
        """A NaN is not drawn, so it is left out."""
        asked = {"experiment_id": "", "plugin_name": "scalars", "downsample": 1000}
        curves = defaultdict(list)
        for run, tags in self.provider.read_scalars(RequestContext(), **asked).items():
            for tag, points in tags.items():
                for point in points:
                    if not isnan(point.value):
                        curves[run, tag].append((point.step, point.value))
        return dict(curves)


@contextmanager
def rust_loader(folder):
    program = tensorboard_data_server.server_binary()
    if not program:
        pytest.skip("TensorBoard has no data server for this machine")
    words = [program, "--logdir", folder, "--host", "127.0.0.1", "--port", "0", "--reload", "1"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*words, "--die-after-stdin"], text=True, **pipes) as server:
        try:
            greeting = server.stderr.readline()
            assert greeting.startswith("listening on "), greeting
            address = greeting.split()[-1]
            with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
                yield RustLoader(address, channel)
        finally:
            server.kill()


def eventually(is_so):
    deadline = time.monotonic() + 120
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def await_curves(loader, expected):
    try:
        eventually(lambda: loader.curves() == expected)
    finally:
        assert loader.curves() == expected
