"""Prints src/fedrepro/plan/known_models.json, by building the models of every scale."""

import json

from fedrepro.config.studies import load_config
from fedrepro.config.variants import variants_of
from fedrepro.paths import SCALES, config_file
from fedrepro.plan.known_models import KnownModel
from fedrepro.plan.planner import Planner, needs_shapes
from fedrepro.plugins.built_in_models import TIMM


def models_of(config):
    planner = Planner(config)
    for study in config.studies:
        for variant in variants_of(study, study.base):
            model = planner.planned_model(variant.study)
            if model.reference.target == TIMM or needs_shapes(variant):
                yield model


def main():
    configs = [load_config(config_file(scale)) for scale in SCALES]
    configs += [load_config(path) for each in configs for path in each.settings.overview_of]
    models = {model.description: model for config in configs for model in models_of(config)}
    lines = []
    for description, model in sorted(models.items()):
        known = KnownModel(quirks=model.quirks(), parameter_shapes=model.parameter_shapes())
        lines.append(f"{json.dumps(description)}: {known.model_dump_json()}")
    print("{", ",\n".join(lines), "}", sep="\n")


if __name__ == "__main__":
    main()
