"""Running one experiment on each of its models, and recording what it ran on."""

import gc
import importlib
import platform
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from grideguard.backbone.loading import load_pretrained, placement
from grideguard.errors import InputError, OutOfMemoryError
from grideguard_training import datasets
from grideguard_training.cache import Store, model_key
from grideguard_training.experiments.output import by_layer, figure, write_results
from grideguard_training.experiments.settings import Settings
from grideguard_training.experiments.study import Study
from grideguard_training.experiments.subject import Subject

_FEWEST_TOKENS = 32  # TLE needs 20 neighbours


def reproduce(experiment: str, settings: Settings, out: Path, store: Store, device: str, dtype: str) -> None:
    """Write `results.json` and figures to `out`; with several models, to a folder for each as well."""
    if settings.tokens < _FEWEST_TOKENS:
        raise InputError(f"--tokens must be at least {_FEWEST_TOKENS}, not {settings.tokens}")
    module = importlib.import_module(f"{__package__}.{experiment.replace('-', '_')}")
    where, precision = placement(device, dtype)
    data = {name: datasets.load(name, labelled=experiment == "screening") for name in settings.data}
    several = len(settings.models) > 1
    # Models are compared on the documents that are long enough for all of them.
    tokenizers = {m: load_pretrained(m, dtype=precision).tokenizer for m in settings.models if several}

    def run(model: str) -> dict[str, Any]:
        print(f"{experiment}: {model} on {where}", file=sys.stderr)
        subject = Subject(load_pretrained(model, dtype=precision), where)
        backbone = subject.backbone
        if backbone.context is not None and settings.tokens > backbone.context:
            raise InputError(f"--tokens is {settings.tokens}, but {model} reads at most {backbone.context}")
        others = [tokenizer for name, tokenizer in tokenizers.items() if name != model]
        folder = out / model.strip("./").replace("/", "--") if several else out
        study = Study(
            settings, subject, model_key(backbone), data, [backbone.tokenizer, *others], store, folder
        )
        results = {
            "experiment": experiment,
            "model": backbone.name,
            "revision": backbone.revision,
            "layers": backbone.layers,
            "hardware": torch.cuda.get_device_name(where)
            if where.type == "cuda"
            else f"{platform.machine()} {where}",
            "dtype": str(precision).removeprefix("torch."),
            "settings": asdict(settings),
            **module.run(study),
        }
        write_results(folder, results)
        return results

    by_model = {}
    for model in settings.models:
        try:
            by_model[model] = run(model)
        except torch.OutOfMemoryError as error:
            raise OutOfMemoryError(f"{where} ran out of memory on {model}: try --dtype bfloat16") from error
        gc.collect()  # the next model needs this one's memory
    if several:
        write_results(out, {"experiment": experiment, "models": by_model})
        _compare(out, by_model)


def _compare(out: Path, by_model: Mapping[str, Mapping[str, Any]]) -> None:
    """Figures 2 and 15: every model's correlation on one plot."""
    if all("pearson" in results for results in by_model.values()):
        with figure(out / "models.png", "Correlation with log ID", 1, 1, (7, 4)) as (panel,):
            for model, results in by_model.items():
                by_layer(panel, results["pearson"], label=Path(model).name)
            panel.set_ylabel("Pearson r")
