"""Runs stackone-defender in its own venv: a JSON string a line in, a score and its seconds a line out."""

import json
import sys
import time
from importlib.metadata import version


def main() -> None:
    from stackone_defender.classifiers.tier2_classifier import Tier2Classifier

    classifier = Tier2Classifier()
    classifier.warmup()
    threshold = classifier.get_config()["high_risk_threshold"]
    print(json.dumps({"version": version("stackone-defender"), "threshold": threshold}), flush=True)
    for line in sys.stdin:
        start = time.perf_counter()
        answer = classifier.classify_by_chunks(json.loads(line))
        if "error" in (answer.get("skip_reason") or ""):
            raise RuntimeError(answer["skip_reason"])
        print(
            json.dumps({"score": float(answer["score"]), "seconds": time.perf_counter() - start}), flush=True
        )


if __name__ == "__main__":
    main()
