"""Writes plan/known_models.json by building the scales' models. `tools/generate` runs this."""

import json

from fedrepro.config.studies import load_config
from fedrepro.config.variants import variants_of
from fedrepro.files import update_text
from fedrepro.paths import SCALES, config_file
from fedrepro.plan.inspector import needs_shapes
from fedrepro.plan.known_models import LISTED, KnownModel
from fedrepro.plan.planner import Planner
from fedrepro.plugins.built_in_models import TIMM


def our_configurations():
    """Yield each scale, and the files that it gives an overview of."""
    for scale in SCALES:
        config = load_config(config_file(scale))
        yield config
        yield from map(load_config, config.settings.overview_of)


def models_of(config):
    """Yield the models that planning a configuration would have to build."""
    planner = Planner(config)
    for study in config.studies:
        for variant in variants_of(study, study.base):
            model = planner.planned_model(variant.study)
            if model.reference.target == TIMM or needs_shapes(variant):
                yield model


def listing():
    """Return the file's text, which has a line for each model."""
    models = {}
    for config in our_configurations():
        models |= {model.description: model for model in models_of(config)}
    lines = []
    for description, model in sorted(models.items()):
        known = KnownModel(quirks=model.quirks(), parameter_shapes=model.parameter_shapes())
        lines.append(f"{json.dumps(description)}: {known.model_dump_json()}")
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    update_text(LISTED, listing())
