"""Shows a plan's runs in TensorBoard. Jobs know nothing of it, so nodes need no TensorBoard."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from fedrepro.config.studies import Config
from fedrepro.errors import InputError
from fedrepro.plan.destination import check_destination
from fedrepro.plan.planner import Plan


def check_tensorboard(config: Config) -> None:
    """Refuse the setting if this Python cannot load the library."""
    if not config.settings.tensorboard:
        return
    try:
        import_module("fedrepro.runner.board.events")
    except Exception as error:  # beside the wrong protobuf, it fails in other ways too
        command = shlex.join([sys.executable, "-m", "pip", "install", "--upgrade", "tensorboard"])
        raise InputError(
            f"{config.path.name}: `tensorboard: true` needs TensorBoard, which does not load "
            f"({error}). Remove the setting, or install it:\n  {command}"
        ) from error


@contextmanager
def live_board(plan: Plan, *, keeps_unlisted: bool = False) -> Iterator[None]:
    """Keep the event files up to date during the block, if the configuration asks for them."""
    if not plan.config.settings.tensorboard:
        yield
        return
    check_tensorboard(plan.config)
    check_destination(plan)
    from fedrepro.runner.board.watcher import RoundsWatcher

    with RoundsWatcher(plan, keeps_unlisted).watching():
        yield


def update_board(plan: Plan) -> None:
    """Bring the event files up to date once, if the configuration asks for them."""
    if plan.config.settings.tensorboard:
        check_tensorboard(plan.config)
        from fedrepro.runner.board.watcher import RoundsWatcher

        RoundsWatcher(plan).update()
