"""A fast path for a GPU: steps are replayed from CUDA graphs, and clients train side by side.

On small images, Python takes far longer to launch a step's kernels than a GPU takes to run them.
Even a replayed step leaves most of the GPU idle, so several clients train at once, each in a lane.
Python still serves one client after another, and only the GPU's work overlaps.
"""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass

import torch

from fedrepro.engine.backends.general import Backend, Result
from fedrepro.engine.backends.replay_rules import lane_count
from fedrepro.engine.backends.replaying_client import ReplayingClient, Replays
from fedrepro.engine.client import Client, Turn
from fedrepro.engine.images import Images
from fedrepro.engine.working_copies import WorkingCopies

URGENT = -1
"""The priority of the first lane. It gets the longest turn, which a round cannot end before."""


@dataclass
class Lane:
    """A CUDA stream, with working copies of its own."""

    stream: torch.cuda.Stream
    copies: WorkingCopies


class Replayed(Backend):
    def __init__(self, copies: WorkingCopies, images: Images) -> None:
        super().__init__(copies)
        self.training = images.training
        self.replays = Replays()
        self.lanes = [Lane(torch.cuda.Stream(priority=URGENT), copies)]
        if images.augments:
            _ = images.enlarged  # or one lane would make them while another reads them

    def client(self, turn: Turn) -> Client:
        return self.client_in(self.lanes[0], turn)

    def client_in(self, lane: Lane, turn: Turn) -> Client:
        return ReplayingClient(turn, lane.copies, lane.stream, self.replays)

    def take_turns(self, turns: Iterable[Turn], work: Callable[[Client], Result]) -> list[Result]:
        cohort = list(turns)
        lanes = self.open_lanes(min(len(cohort), lane_count(self.training)))
        main_stream = torch.cuda.current_stream()
        for lane in lanes:
            lane.stream.wait_stream(main_stream)
        results = {}
        try:
            for position, number in timetable(cohort, len(lanes)):
                with torch.cuda.stream(lanes[number].stream):
                    results[position] = work(self.client_in(lanes[number], cohort[position]))
        finally:
            for lane in lanes:
                main_stream.wait_stream(lane.stream)
        return [results[position] for position in range(len(cohort))]

    def open_lanes(self, count: int) -> list[Lane]:
        model = self.copies.model
        while len(self.lanes) < count:
            copies = WorkingCopies(lambda: deepcopy(model), self.training, self.copies.device)
            self.lanes.append(Lane(torch.cuda.Stream(), copies))
        return self.lanes[:count]


def timetable(cohort: list[Turn], lanes: int) -> list[tuple[int, int]]:
    """Pair each turn's position with its lane, in the order in which the turns start.

    Turns with more epochs start first. So labelled clients keep their order, as do the others,
    and what a method adds up over either kind is rounded as on the general path.
    """
    images_ahead = [0] * lanes
    pairs = []
    for position, turn in sorted(enumerate(cohort), key=lambda pair: -len(pair[1].epochs)):
        lane = images_ahead.index(min(images_ahead))
        images_ahead[lane] += len(turn.epochs) * turn.size
        pairs.append((position, lane))
    return pairs
