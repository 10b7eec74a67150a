"""Failures that grideguard explains to its user. No message ever quotes a prompt."""


class GrideguardError(Exception):
    """Base of every expected failure. `code` is stable, and is the error envelope's code."""

    code = "error"


class InputError(GrideguardError, ValueError):
    """The caller's input cannot be used as given."""

    code = "invalid_input"


class EmptyInputError(InputError):
    code = "empty_input"


class TooManyTokensError(InputError):
    code = "too_many_tokens"


class ProbeError(GrideguardError):
    """The probe is missing, damaged, made for another model, or fails its self-check."""

    code = "bad_probe"


class ModelError(GrideguardError):
    """The model cannot be found or loaded on the requested device."""

    code = "bad_model"


class InferenceError(GrideguardError):
    """The forward pass gave no usable result. Never to be read as benign."""

    code = "inference_failed"


class OutOfMemoryError(InferenceError):
    """The device ran out of memory. It has been freed, and later calls can succeed."""

    code = "out_of_memory"
