"""Programs that need a venv of their own, kept running and asked in JSON lines."""

import json
import subprocess
from importlib import resources
from pathlib import Path
from typing import Any, Self


class Worker:
    def __init__(self, python: Path, script: object) -> None:
        command = [str(python), "-I", str(script)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.about = self._answer()

    @classmethod
    def dadapy(cls, python: Path) -> Self:
        return cls(python, Path(__file__).with_name("dadapy_worker.py"))

    @classmethod
    def peer(cls, python: Path) -> Self:
        return cls(python, resources.files("grideguard_training.evaluation") / "peer_worker.py")

    def ask(self, question: Any) -> dict[str, Any]:
        print(json.dumps(question), file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> dict[str, Any]:
        assert self._process.stdout is not None
        if not (line := self._process.stdout.readline()):
            raise RuntimeError(f"{self._process.args!r} ended with status {self._process.wait()}")
        return json.loads(line)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
