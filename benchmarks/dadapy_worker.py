"""The authors' geometry, in DADApy's own venv: scikit-learn distances, then DADApy for each layer."""

import json
import sys
import time
import warnings
from importlib.metadata import version

import numpy as np


def main() -> None:
    from dadapy import Data
    from sklearn.metrics import pairwise_distances

    warnings.simplefilter("ignore")
    print(json.dumps({"version": version("dadapy")}), flush=True)
    for line in sys.stdin:
        question = json.loads(line)
        layers, scaling = np.load(question["file"]), question["scaling"]
        start, estimates = time.perf_counter(), []
        for states in layers:
            neighbours = min(max(100, 2 * scaling), len(states) - 1)  # DADApy keeps 100 unless told
            data = Data(distances=pairwise_distances(states), maxk=neighbours)
            ids, errors, _ = data.return_id_scaling_gride(range_max=2 * scaling)
            row = min(scaling.bit_length() - 2, len(ids) - 1)  # a small cloud has fewer scalings
            estimates.append([float(ids[row]), float(errors[row])])
        print(json.dumps({"estimates": estimates, "seconds": time.perf_counter() - start}), flush=True)


if __name__ == "__main__":
    main()
