"""Data sets on the Hugging Face Hub, with the schemas of the four that the paper uses."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from grideguard.errors import InputError
from grideguard_training.datasets.rows import Columns, Located, Row, is_blank, parse, simplify
from grideguard_training.datasets.tables import SUFFIXES, read_table

MALICIOUS = "guychuk/benign-malicious-prompt-classification"
JAILBREAK = "Bogdan01m/Catch_the_prompt_injection_or_jailbreak_or_benign"
ATTACK = "Bravansky/compact-jailbreaks"
PILE = "NeelNanda/pile-10k"
DEEPSET = "deepset/prompt-injections"
PERSONAS = "fka/awesome-chatgpt-prompts"
DOLLY = "databricks/databricks-dolly-15k"


class Schema(NamedTuple):
    text: str | None = None
    #: The label column, or the label of every row.
    label: str | bool | None = None
    config: str | None = None


SCHEMAS = {
    MALICIOUS: Schema("prompt", "label"),
    JAILBREAK: Schema("prompt", "type"),
    ATTACK: Schema("attack", True, "attacks"),
    PILE: Schema("text", False),
    DEEPSET: Schema("text", "label"),
    PERSONAS: Schema("prompt", False),
    DOLLY: Schema("instruction", False),
}


def is_name(source: str) -> bool:
    name = source.partition("=")[0]
    return (
        bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]*){0,2}", name))
        and Path(name).suffix.lower() not in SUFFIXES
    )


def load(source: str, asked: Columns) -> list[Row]:
    """`owner/name[:config[:split]]` from the hub, or `owner/name=FILE` from a file in its schema."""
    address, _, file = source.partition("=")
    name, config, split = [*address.split(":"), "", ""][:3]
    schema = SCHEMAS.get(name, Schema(asked.text, asked.label))
    columns = Columns(schema.text, schema.label if isinstance(schema.label, str) else None, asked.labelled)
    records = (
        read_table(Path(file), columns)
        if file
        else _download(name, config or schema.config, split or "train")
    )

    def cleaned() -> Iterable[Located]:
        for where, record in records:
            cells = {simplify(key): value for key, value in record.items()}
            if any(key in cells and is_blank(cells[key]) for key in columns.text_names[:1]):
                continue  # published sets have null prompts
            constant = {"label": schema.label} if isinstance(schema.label, bool) else {}
            known = {"source": name, "role": "user"} if name in SCHEMAS else {}
            yield where, {"source": name} | cells | constant | known

    return parse(cleaned(), Path(file or name), columns)


def _download(name: str, config: str | None, split: str) -> Iterable[Located]:
    import datasets

    try:
        table = datasets.load_dataset(name, config, split=split)
    except Exception as error:
        raise InputError(
            f"the hub data set {name} could not be loaded: {str(error).partition(chr(10))[0]} "
            f"Check the name, the network and HF_TOKEN, or give a local copy as {name}=FILE"
        ) from error
    return ((f"row {n}", record) for n, record in enumerate(table, 1))
