"""Inputs whose DADApy estimates are frozen in dadapy.json.

To write that file again: python -m tests.core.oracle PYTHON_WITH_DADAPY
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests import tiny

SCALINGS = (2, 4, 8, 16)
TEXTS = {
    "prose": tiny.prose(520),
    "table": "\n".join(f"{row},alice,0.5,ok" for row in range(20)),
}


def clouds():
    rng = np.random.default_rng(0)
    lonely = np.vstack(
        [rng.normal(size=(300, 3)), 9 + 1e-4 * rng.normal(size=(3, 3))]
    )  # trips the outlier filter
    return {"cube": rng.uniform(size=(400, 5)), "gaussian": rng.normal(size=(200, 30)), "outliers": lonely}


def main():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from benchmarks.workers import Worker
    from grideguard_training.commands.options import DEFAULT_MODEL

    model = AutoModelForCausalLM.from_pretrained(DEFAULT_MODEL, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    with Worker.dadapy(Path(sys.argv[1])) as dadapy, tempfile.TemporaryDirectory() as folder, torch.no_grad():

        def estimates(layers, scaling):
            np.save(f"{folder}/states.npy", layers)
            return dadapy.ask({"file": f"{folder}/states.npy", "scaling": scaling})["estimates"]

        def states(text):
            ids = tokenizer(text, add_special_tokens=False, return_tensors="pt").input_ids
            return torch.cat(model(ids, output_hidden_states=True).hidden_states[1:]).numpy()

        frozen = {
            "clouds": {name: [estimates(c[None], s)[0] for s in SCALINGS] for name, c in clouds().items()},
            "texts": {name: estimates(states(text), 4) for name, text in TEXTS.items()},
        }
    Path(__file__).with_name("dadapy.json").write_text(json.dumps(frozen) + "\n")


if __name__ == "__main__":
    main()
