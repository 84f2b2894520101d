"""On this fast path a GPU replays steps from CUDA graphs, and trains clients side by side.

On small images, Python takes far longer to launch a step's kernels than a GPU takes to run them.
Even a replayed step leaves most of the GPU idle, so several clients train at once, each in a lane.

A stream queues only a few steps, so the lanes have to be fed in turn. Each is a greenlet, which
pauses after every replayed step. Unlike threads, greenlets switch only there, in a fixed order.
"""

from collections import deque
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import torch
from greenlet import getcurrent, greenlet
from torch import Tensor

from fedrepro.engine.backends.general import Backend, Result
from fedrepro.engine.backends.replaying_client import Pause, ReplayingClient, Replays
from fedrepro.engine.client import Client, Turn
from fedrepro.engine.images import Images
from fedrepro.engine.working_copies import WorkingCopies


@dataclass
class Lane:
    """A lane is a CUDA stream with working copies of its own, where one client trains at a time."""

    stream: torch.cuda.Stream
    copies: WorkingCopies


def side_by_side(lanes: list[Lane], serve: Callable[[Lane, Pause], None]) -> None:
    """Call `serve` with each lane, on that lane's stream, and with a function that pauses it."""
    main_stream = torch.cuda.current_stream()
    for lane in lanes:
        lane.stream.wait_stream(main_stream)
    pause = getcurrent().switch
    busy = deque((lane, greenlet(serve)) for lane in lanes)
    try:
        while busy:
            lane, worker = busy.popleft()
            with torch.cuda.stream(lane.stream):
                worker.switch(lane, pause)
            if not worker.dead:
                busy.append((lane, worker))
    finally:
        for lane in lanes:
            main_stream.wait_stream(lane.stream)


def hold_report(held: list[Tensor], labels: Tensor) -> None:
    """Keep a copy of the labels that a client reports, as its method may go on to change them."""
    held.append(labels.clone())


def images_to_train_on(turn: Turn) -> int:
    return len(turn.epochs) * turn.size


class ReplayingBackend(Backend):
    """This backend gives each client a lane, and replays the client's steps there."""

    def __init__(self, copies: WorkingCopies, images: Images, most_lanes: int) -> None:
        super().__init__(copies)
        self.training = images.training
        self.most_lanes = most_lanes
        self.replays = Replays()
        self.lanes = [Lane(torch.cuda.Stream(), copies)]
        if images.augments:
            # Enlarge the images now, or one lane might do so while another reads them.
            _ = images.enlarged

    def client(self, turn: Turn) -> Client:
        return ReplayingClient(turn, self.copies, self.replays, pause=lambda: None)

    def take_turns(self, turns: Iterable[Turn], work: Callable[[Client], Result]) -> list[Result]:
        """Take the turns side by side, the longest first. `work` must not depend on the order."""
        cohort = list(turns)
        waiting = sorted(range(len(cohort)), key=lambda index: images_to_train_on(cohort[index]))
        results: dict[int, Result] = {}
        reports: list[list[Tensor]] = [[] for _ in cohort]

        def serve(lane: Lane, pause: Pause) -> None:
            while waiting:
                index = waiting.pop()
                turn = replace(cohort[index], report=partial(hold_report, reports[index]))
                results[index] = work(ReplayingClient(turn, lane.copies, self.replays, pause))

        side_by_side(self.open_lanes(len(cohort)), serve)
        # The history depends on the order of the reports, so they are passed on in the cohort's.
        for turn, reported in zip(cohort, reports, strict=True):
            for labels in reported:
                turn.report(labels)
        return [results[index] for index in range(len(cohort))]

    def open_lanes(self, clients: int) -> list[Lane]:
        """Return the lanes for a cohort of this size, and make any that are still missing."""
        count = min(clients, self.most_lanes)
        first = self.copies
        build = partial(deepcopy, first.model)
        while len(self.lanes) < count:
            copies = WorkingCopies(build, self.training, first.device, first.classes)
            self.lanes.append(Lane(torch.cuda.Stream(), copies))
        return self.lanes[:count]
