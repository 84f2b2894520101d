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
from fedrepro.engine.gradients import untrained_leaves
from fedrepro.engine.logits import logits_in
from fedrepro.engine.sgd import descend, zero_velocities
from fedrepro.engine.training import Training
from fedrepro.engine.weights import as_file, average, masks_of, weights_of
from fedrepro.engine.working_copies import trainable_parameters
from fedrepro.errors import InputError

Shape = tuple[int, int, int]
Builder = Callable[[Shape, int], nn.Module]

IMAGES = 2
"""A rehearsed batch has this many images, which is the fewest that batch normalisation takes."""
RESHAPINGS = ("Squeeze", "Unsqueeze", "View", "Reshape", "Clone", "ToCopy", "Permute")
"""An autograd node whose name begins with one of these words leaves the values as they are."""


class Unfit(InputError):
    """This error refuses an untrainable model. Its cause, if any, is the model's own error."""

    def __init__(self, name: str, problem: str, model: object = None) -> None:
        super().__init__(f"model: {name} {problem}")
        self.model = model


@dataclass(frozen=True)
class Fit:
    """A fit is a rehearsal's outcome: how a model has to be treated."""

    layout: torch.memory_format = torch.channels_last
    is_copyable: bool = True
    """A model is copyable if a deep copy is as good as a newly built one."""
    quirks: tuple[str, ...] = ()
    """A quirk is something that the model does and ours do not. Corrections ask about quirks."""

    @property
    def has_side_effects(self) -> bool:
        """A model has side effects if running it changes more than its weights."""
        return "edits its input" in self.quirks or "remembers" in self.quirks


def suits_channels_last(model: nn.Module) -> bool:
    """Return whether a model can lie channels-last. torch has no such layout for five axes."""
    if any(map(meets_onednn_bug, model.modules())):
        return False
    tensors = [*model.parameters(), *model.buffers()]
    return all(tensor.ndim != 5 for tensor in tensors)


def meets_onednn_bug(layer: nn.Module) -> bool:
    """Return whether oneDNN's issue 6035 corrupts memory when this layer lies channels-last."""
    if not isinstance(layer, nn.Conv2d):
        return False
    input_channels = layer.weight.shape[1]
    return layer.kernel_size == (1, 1) and layer.stride != (1, 1) and 2 <= input_channels <= 15


def laid_out(model: nn.Module, layout: torch.memory_format) -> nn.Module:
    """Put the model's tensors in a memory layout, and return the model."""
    if layout == torch.channels_last:
        model.to(memory_format=layout)
    return model


def are_probabilities(output: Tensor) -> bool:
    """Return whether an output comes from a softmax or a sigmoid, or looks as if it did."""
    last = output.grad_fn
    while last and last.name().startswith(RESHAPINGS):
        last = last.next_functions[0][0]
    if last and last.name().startswith(("Softmax", "Sigmoid")):
        return True
    sums = output.detach().float().sum(1)
    return bool((output >= 0).all()) and torch.allclose(sums, torch.ones(()), atol=1e-3)


class WithoutTensors(pickle.Pickler):
    """This pickler passes over tensors, so that trying it on a model is cheap."""

    def persistent_id(self, value: object) -> int | None:
        return id(value) if isinstance(value, Tensor) else None


def is_copyable(model: nn.Module) -> bool:
    """Return whether a model pickles. If not, a deep copy may share a closure with the original."""
    try:
        WithoutTensors(io.BytesIO()).dump(deepcopy(model))
    except Exception:  # an object may refuse in any way
        return False
    return True


def share_parameters(first: nn.Module, second: nn.Module) -> bool:
    first_ids = {id(parameter) for parameter in first.parameters()}
    return any(id(parameter) in first_ids for parameter in second.parameters())


def unstored_state(model: nn.Module) -> list[object]:
    """Return the numbers that a model holds beside its weights."""
    stored = model.state_dict().keys()
    state: list[object] = []
    for name, buffer in model.named_buffers():
        if name not in stored:
            state.append(buffer.tolist())
    for layer in model.modules():
        state += [value for value in vars(layer).values() if type(value) in (int, float)]
    return state


@dataclass(frozen=True)
class Blueprint:
    """A blueprint is a model's builder, with the images and the classes that it is built for."""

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
        problem = f"cannot take images of shape {self.shape}. Check its channels and `image_size`"
        with self.trying(problem, model), torch.no_grad():
            output = model.eval()(torch.zeros(IMAGES, *self.shape))
        self.logits(output, IMAGES, model)
        return model

    def logits(self, output: object, images: int, model: nn.Module) -> Tensor:
        """Return the logits in a model's output for so many images, or refuse the model."""
        rule = f"must give one logit for each of the {self.classes} classes"
        with self.trying(rule, model):
            logits = logits_in(output, self.classes)
        if logits.shape != (images, self.classes):
            fault = f"For {images} images, its output has the shape {tuple(logits.shape)}"
            raise Unfit(self.name, f"{rule}. {fault}.", model)
        return logits

    @contextmanager
    def trying(self, problem: str, model: object = None) -> Iterator[None]:
        """Refuse the model with this problem if the block raises an error."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            raise Unfit(self.name, f"{problem}: {type(error).__name__}: {error}", model) from error


@contextmanager
def any_kernels() -> Iterator[None]:
    """Allow any kernel in the block. A GPU's run forbids some, but a rehearsal is on the CPU."""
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
    """A rehearsal does to a model, in one layout, all that training will do."""

    def __init__(self, blueprint: Blueprint, layout: torch.memory_format) -> None:
        self.blueprint = blueprint
        self.layout = layout
        self.model = self.new_model()
        self.images = torch.randn(IMAGES, *blueprint.shape).contiguous(memory_format=layout)
        self.quirks: set[str] = set()

    def new_model(self) -> nn.Module:
        seed_globals(0)
        return self.blueprint.build()

    def refusal(self, problem: str) -> Unfit:
        return Unfit(self.blueprint.name, problem, self.model)

    def play(self) -> Fit:
        """Train and test the model, and return how it has to be treated."""
        model = laid_out(self.model, self.layout)
        self.check_weights()
        unused_model = laid_out(self.new_model(), self.layout)
        if share_parameters(model, unused_model):
            raise self.refusal("must build new layers at each call, as each client needs its own.")
        state_before = unstored_state(model)
        self.backward()
        self.step()
        for count in (IMAGES, 1):
            with torch.no_grad():
                self.logits_of(model.eval(), self.images[:count])
        if unstored_state(model) != state_before:
            self.quirks.add("remembers")
        if masks_of(model):
            self.quirks.add("masks")
        if not suits_channels_last(model):
            self.quirks.add("plain layout")
        return Fit(self.layout, is_copyable(unused_model), tuple(sorted(self.quirks)))

    def check_weights(self) -> None:
        """Refuse a model whose weights cannot be trained, averaged, saved or loaded."""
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
        """Return the model's checked logits, and note if it has edited its input."""
        copied_images = images.clone()
        mode = "training" if model.training else "evaluation"
        with self.blueprint.trying(f"fails on a batch of {len(images)} in {mode} mode", model):
            output = model(copied_images)
        if not torch.equal(copied_images, images):
            self.quirks.add("edits its input")
        logits = self.blueprint.logits(output, len(images), model)
        if are_probabilities(logits):
            advice = "Take out its last softmax or sigmoid, as the loss applies one"
            raise self.refusal(f"returns probabilities in {mode} mode, and not logits. {advice}.")
        return logits

    def loss(self) -> Tensor:
        logits = self.logits_of(self.model.train(), self.images)
        labels = torch.arange(IMAGES) % self.blueprint.classes
        return F.cross_entropy(logits.float(), labels)

    def backward(self) -> None:
        """Find the gradients, and refuse a model that would leave a tensor of its own untrained."""
        # A leaf that two passes share is meant to be learnt. Any other is made anew each time.
        first_leaves = untrained_leaves(self.loss(), self.model.parameters())
        loss = self.loss()
        for leaf in untrained_leaves(loss, self.model.parameters()):
            if any(leaf is first_leaf for first_leaf in first_leaves):
                raise self.refusal(
                    f"uses a tensor of shape {tuple(leaf.shape)} that is none of its parameters, "
                    "and would never train. Keep layers in nn.ModuleList, tensors in nn.Parameter."
                )
        with self.blueprint.trying("fails in the backward pass", self.model):
            loss.backward()

    def step(self) -> None:
        training = Training()
        parameters = list(trainable_parameters(self.model).values())
        with self.blueprint.trying("cannot take a step", self.model):
            descend(parameters, zero_velocities(parameters, training), training.lr, training)
