"""Finding and loading a causal LM, with failures that say what to do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from huggingface_hub.errors import GatedRepoError
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import cached_file, logging

from grideguard.backbone.tokenizer import Tokenizer
from grideguard.errors import ModelError

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


class Pretrained(NamedTuple):
    model: Any  # the causal LM with its head, on the CPU
    tokenizer: Tokenizer
    name: str  # the hub name, or the folder's absolute path
    revision: str | None  # the hub commit; None for a folder


def placement(device: str = "auto", dtype: str = "auto") -> tuple[torch.device, torch.dtype]:
    """CUDA with bfloat16 where there is a GPU, else the CPU with float32."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        chosen = torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ModelError(f"device {device!r} cannot be used here: {_first_line(error)}") from error
    if dtype == "auto":
        native = chosen.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return chosen, torch.bfloat16 if native else torch.float32
    if dtype not in _DTYPES:
        raise ModelError(f"unknown dtype {dtype!r}: choose auto, {', '.join(_DTYPES)}")
    return chosen, _DTYPES[dtype]


def move(module: torch.nn.Module, name: str, device: torch.device) -> None:
    try:
        module.to(device)
    except torch.OutOfMemoryError as error:
        raise ModelError(f"model {name} does not fit in the memory of {device}") from error


def load_pretrained(name: str, revision: str | None = None, dtype: torch.dtype = torch.float32) -> Pretrained:
    """Load a hub model or a folder. A cached model never touches the network."""
    folder = Path(name).expanduser()
    with _quiet(), _explained(name):
        if folder.is_dir():
            name, revision = str(folder.resolve()), None
        elif folder.is_absolute() or name.startswith("."):
            raise ModelError(f"the model folder {name} does not exist")
        else:
            config = _cache_first(cached_file, name, "config.json", revision=revision)
            revision = Path(str(config)).parent.name
        model, report = _cache_first(
            AutoModelForCausalLM.from_pretrained,
            name,
            revision=revision,
            dtype=dtype,
            output_loading_info=True,
            trust_remote_code=False,
        )
        tokenizer = _cache_first(_load_tokenizer, name, revision=revision, trust_remote_code=False)
    # transformers fills a missing tensor with random values and carries on.
    if missing := sorted(report["missing_keys"]):
        raise ModelError(f"model {name} lacks {len(missing)} weight tensor(s), such as {missing[0]}")
    return Pretrained(model.eval().requires_grad_(False), tokenizer, name, revision)


def _load_tokenizer(name: str, **options: Any) -> Tokenizer:
    tokenizer = Tokenizer(AutoTokenizer.from_pretrained(name, **options))
    if not len(tokenizer.encode("a b c").ids):  # what transformers builds when the files are absent
        raise OSError("its tokenizer files are missing")
    return tokenizer


def _cache_first(load: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        return load(*arguments, local_files_only=True, **options)
    except (OSError, ValueError):
        return load(*arguments, **options)


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        gated = (
            f"accept its licence at https://huggingface.co/{name} and set HF_TOKEN to a token of that account"
        )
        if isinstance(error.__cause__ or error, GatedRepoError):
            raise ModelError(f"model {name} is gated: {gated}") from error
        advice = (
            "The folder must hold a causal LM's config, weights and tokenizer"
            if Path(name).is_dir()
            else f"Check the name and the network, or give a local folder. If it is gated or private, {gated}"
        )
        raise ModelError(f"model {name} could not be loaded: {_first_line(error)}. {advice}.") from error


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
