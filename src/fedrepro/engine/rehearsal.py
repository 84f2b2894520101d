"""Tries a model as training will use it. What we can adapt to is noted, and the rest refused."""

import io
import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass

import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fedrepro.engine.draws import globals_as_found, seed_globals
from fedrepro.engine.gradients import strays_of
from fedrepro.engine.logits import logits_in
from fedrepro.engine.sgd import at_rest, descend
from fedrepro.engine.training import Training
from fedrepro.engine.weights import as_file, average, masks_of, weights_of
from fedrepro.errors import InputError

Shape = tuple[int, int, int]
Builder = Callable[[Shape, int], nn.Module]

IMAGES = 2
"""The fewest that batch normalisation takes."""
RESHAPINGS = ("Squeeze", "Unsqueeze", "View", "Reshape", "Clone", "ToCopy", "Permute")
"""How the names of autograd's nodes begin, for operations that keep the values."""


class Unfit(InputError):
    """A model cannot be trained as it is. Its cause, if any, is the model's own error."""

    def __init__(self, name: str, problem: str, model: object = None) -> None:
        super().__init__(f"model: {name} {problem}")
        self.model = model


@dataclass(frozen=True)
class Fit:
    """How a model has to be treated."""

    layout: torch.memory_format = torch.channels_last
    is_copyable: bool = True
    """Whether a deep copy is as good as a newly built one."""
    quirks: tuple[str, ...] = ()
    """What it does that our own models do not. Corrections ask about these."""

    @property
    def leaves_marks(self) -> bool:
        """Whether running it changes more than its weights."""
        return bool({"edits its input", "remembers"}.intersection(self.quirks))


def suits_channels_last(model: nn.Module) -> bool:
    """torch has no such layout for five axes, and oneDNN's issue 6035 corrupts memory."""
    corrupts = any(
        layer.kernel_size == (1, 1) and layer.stride != (1, 1) and 2 <= layer.weight.shape[1] <= 15
        for layer in model.modules()
        if isinstance(layer, nn.Conv2d)
    )
    has_five_axes = any(tensor.ndim == 5 for tensor in (*model.parameters(), *model.buffers()))
    return not (corrupts or has_five_axes)


def laid_out(model: nn.Module, layout: torch.memory_format) -> nn.Module:
    if layout == torch.channels_last:
        model.to(memory_format=layout)
    return model


def are_probabilities(output: Tensor) -> bool:
    last = output.grad_fn
    while last and last.name().startswith(RESHAPINGS):
        last = last.next_functions[0][0]
    if last and last.name().startswith(("Softmax", "Sigmoid")):
        return True
    sums = output.detach().float().sum(1)
    return bool((output >= 0).all()) and torch.allclose(sums, torch.ones(()), atol=1e-3)


class WithoutTensors(pickle.Pickler):
    def persistent_id(self, value: object) -> int | None:
        return id(value) if isinstance(value, Tensor) else None


def is_copyable(model: nn.Module) -> bool:
    """A deep copy shares any closure, which still reaches the original. Pickling refuses those."""
    try:
        WithoutTensors(io.BytesIO()).dump(deepcopy(model))
    except Exception:  # an object may refuse in any way
        return False
    return True


def unstored_state(model: nn.Module) -> list[object]:
    """Return the numbers that a model holds beside its weights."""
    stored = model.state_dict().keys()
    state: list[object] = [b.tolist() for name, b in model.named_buffers() if name not in stored]
    for layer in model.modules():
        state += [value for value in vars(layer).values() if type(value) in (int, float)]
    return state


@dataclass(frozen=True)
class Blueprint:
    """A model's builder, with the images and the classes that it is built for."""

    builder: Builder
    shape: Shape
    classes: int
    name: str

    def build(self) -> nn.Module:
        """Return a new model that has seen one batch, so that lazy layers have their weights."""
        with self.trying("cannot be built"):
            model = self.builder(self.shape, self.classes)
        if not isinstance(model, nn.Module):
            raise Unfit(self.name, "must return a torch.nn.Module.")
        misfit = f"cannot take images of shape {self.shape}. Check its channels and `image_size`"
        with self.trying(misfit, model), torch.no_grad():
            output = model.eval()(torch.zeros(IMAGES, *self.shape))
        self.logits(output, IMAGES, model)
        return model

    def logits(self, output: object, images: int, model: nn.Module) -> Tensor:
        misfit = f"must give one logit for each of the {self.classes} classes"
        with self.trying(misfit, model):
            logits = logits_in(output, self.classes)
        if logits.shape != (images, self.classes):
            given = f"For {images} images, its output has the shape {tuple(logits.shape)}"
            raise Unfit(self.name, f"{misfit}. {given}.", model)
        return logits

    @contextmanager
    def trying(self, problem: str, model: object = None) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            raise Unfit(self.name, f"{problem}: {type(error).__name__}: {error}", model) from error


@contextmanager
def any_kernels() -> Iterator[None]:
    """A run on a GPU allows only deterministic kernels, but these here are the CPU's."""
    with ExitStack() as undo:
        if torch.are_deterministic_algorithms_enabled():
            torch.use_deterministic_algorithms(False)
            undo.callback(torch.use_deterministic_algorithms, True)
        yield


def rehearse(blueprint: Blueprint) -> Fit:
    """Return how a model has to be treated. This runs on the CPU, and leaves no trace."""
    with globals_as_found(), any_kernels(), torch.enable_grad():
        with suppress(Unfit):  # such as by `.view`, which needs the plain layout
            rehearsal = Rehearsal(blueprint, torch.channels_last)
            if suits_channels_last(rehearsal.model):
                return rehearsal.play()
        return Rehearsal(blueprint, torch.contiguous_format).play()


class Rehearsal:
    """All that training will do to a model, in one layout."""

    def __init__(self, blueprint: Blueprint, layout: torch.memory_format) -> None:
        self.blueprint = blueprint
        self.layout = layout
        self.model = self.built()
        self.images = torch.randn(IMAGES, *blueprint.shape).contiguous(memory_format=layout)
        self.quirks: set[str] = set()

    def built(self) -> nn.Module:
        seed_globals(0)
        return self.blueprint.build()

    def refusal(self, problem: str) -> Unfit:
        return Unfit(self.blueprint.name, problem, self.model)

    def play(self) -> Fit:
        model = laid_out(self.model, self.layout)
        self.check_weights()
        template = laid_out(self.built(), self.layout)
        if {*map(id, template.parameters())} & {*map(id, model.parameters())}:
            raise self.refusal("must build new layers at each call, as each client needs its own.")
        before = unstored_state(model)
        self.backward()
        self.step()
        for count in (IMAGES, 1):
            with torch.no_grad():
                self.logits_of(model.eval(), self.images[:count])
        if unstored_state(model) != before:
            self.quirks.add("remembers")
        if masks_of(model):
            self.quirks.add("masks")
        if not suits_channels_last(model):
            self.quirks.add("plain layout")
        return Fit(self.layout, is_copyable(template), tuple(sorted(self.quirks)))

    def check_weights(self) -> None:
        model = self.model
        for name, value in model.state_dict().items():
            if not isinstance(value, Tensor):
                advice = "Keep it in a buffer, or take `get_extra_state` out"
                raise self.refusal(f"stores '{name}', which is no tensor to average. {advice}.")
        if not any(parameter.requires_grad for parameter in model.parameters()):
            raise self.refusal("has no parameter to train. Keep a list of layers in nn.ModuleList.")
        with self.blueprint.trying("cannot be averaged, saved and loaded", model):
            mean = average([weights_of(model), weights_of(model)])
            model.load_state_dict(safetensors.torch.load(as_file(mean)))

    def logits_of(self, model: nn.Module, images: Tensor) -> Tensor:
        given = images.clone()
        mode = "training" if model.training else "evaluation"
        with self.blueprint.trying(f"fails on a batch of {len(images)} in {mode} mode", model):
            output = model(given)
        if not torch.equal(given, images):
            self.quirks.add("edits its input")
        logits = self.blueprint.logits(output, len(images), model)
        if are_probabilities(logits):
            advice = "Take out its last softmax or sigmoid, as the loss applies one"
            raise self.refusal(f"returns probabilities in {mode} mode, and not logits. {advice}.")
        return logits

    def loss(self) -> Tensor:
        logits = self.logits_of(self.model.train(), self.images)
        return F.cross_entropy(logits.float(), torch.arange(IMAGES) % self.blueprint.classes)

    def backward(self) -> None:
        """A stray that two passes share is meant to be learnt. Any other is made anew each time."""
        earlier = strays_of(self.loss(), self.model.parameters())
        loss = self.loss()
        for stray in strays_of(loss, self.model.parameters()):
            if any(stray is other for other in earlier):
                raise self.refusal(
                    f"uses a tensor of shape {tuple(stray.shape)} that is none of its parameters, "
                    "and would never train. Keep layers in nn.ModuleList, tensors in nn.Parameter."
                )
        with self.blueprint.trying("fails in the backward pass", self.model):
            loss.backward()

    def step(self) -> None:
        training = Training()
        parameters: list[Tensor] = [p for p in self.model.parameters() if p.requires_grad]
        with self.blueprint.trying("cannot take a step", self.model):
            descend(parameters, at_rest(parameters, training), training.lr, training)
