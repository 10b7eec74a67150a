"""Logistic regression for one signal. All of a sample's models share each pass over the data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from grideguard.head import ProfileSignal, TextSignal, profile_inputs
from grideguard.reference import Reference
from grideguard_training.fitting.design import Design, Inputs, Spans
from grideguard_training.fitting.sample import Sample

_ITERATIONS = 120
_TEMPERATURE = 0.5  # of the soft maximum over spans that training differentiates


class Plan(NamedTuple):
    """A text signal's span width, and the L2 penalty on each kind of input that it reads."""

    span: int | None
    states: float | None = None
    ngrams: float | None = None
    #: Whether it is fitted on splices too. A whole-window signal cannot learn from a small insert.
    splices: bool = True
    #: The share of attack labels that is taken to be wrong, which caps what one such row can cost.
    noise: float = 0.0
    #: How much more the benign class weighs, which moves the fit towards low false-alarm rates.
    caution: float = 1.0


def fit_text(design: Design, plan: Plan) -> tuple[TextSignal, NDArray[np.float32]]:
    """The signal fitted on everything, and held-out scores [2, windows].

    A window's label belongs to its best span, whichever that turns out to be (multiple-instance learning).
    """
    spans = design.spans(plan.span)
    penalties = {name: l2 for name in ("states", "ngrams") if (l2 := getattr(plan, name))}
    inputs = {name: getattr(design, name)(spans, plan.span is None) for name in penalties}
    weights, bias, scores = _solve(design, plan, spans, list(inputs.values()), list(penalties.values()))
    exported: dict[str, NDArray | None] = {"states": None, "ngrams": None}
    for (name, source), fitted in zip(inputs.items(), weights, strict=True):
        exported[name] = vector = np.zeros(source.size, dtype=np.float16)
        vector[source.columns] = (fitted * source.scale).cpu().numpy()
        bias -= float(source.centre.cpu().numpy() @ vector[source.columns])
    return TextSignal.model_validate({"span": plan.span, "bias": bias, **exported}), scores


def _solve(
    design: Design, plan: Plan, spans: Spans, inputs: Sequence[Inputs], penalties: Sequence[float]
) -> tuple[list[Tensor], float, NDArray[np.float32]]:
    """The last model's weights and bias, and held-out scores."""
    sample = design.sample
    cost = np.where(sample.malicious, 1, plan.caution)[:, None].astype(np.float32)
    importance = design.tensor(sample.narrowed(None if plan.splices else False) * cost)
    window = design.tensor(spans.window)
    sign = design.tensor(np.where(sample.malicious, -1, 1)[:, None].astype(np.float32))
    barred = design.tensor(np.where(spans.eligible, 0, -np.inf)[:, None].astype(np.float32))
    doubt = (plan.noise * (sign < 0)).log()
    models = importance.shape[1]
    # One unit of a parameter moves the scores about as far whichever input it weighs, which L-BFGS needs.
    units = [min(30.0, 0.02 * penalty**-0.5) for penalty in penalties]
    parameters = [importance.new_zeros(len(source.scale), models, requires_grad=True) for source in inputs]
    bias = importance.new_zeros(models, requires_grad=True)

    def span_scores() -> Tensor:
        parts = [source.apply(p * unit) for source, p, unit in zip(inputs, parameters, units, strict=True)]
        return sum(parts, 3 * bias)

    def highest(scores: Tensor) -> Tensor:
        empty = torch.zeros_like(importance)
        return empty.scatter_reduce(0, window[:, None].expand_as(scores), scores, "amax", include_self=False)

    def objective() -> Tensor:
        optimiser.zero_grad()
        scores = span_scores()
        if len(scores) > len(importance):
            scores = scores + barred
            top = highest(scores.detach())
            mass = torch.zeros_like(top).index_add(0, window, ((scores - top[window]) / _TEMPERATURE).exp())
            scores = top + _TEMPERATURE * mass.log()
        loss = -(importance * torch.logaddexp(torch.nn.functional.logsigmoid(-sign * scores), doubt)).sum()
        for p, unit, penalty in zip(parameters, units, penalties, strict=True):
            loss = loss + penalty / 2 * unit**2 * p.square().sum()
        loss.backward()
        return loss.detach()

    optimiser = torch.optim.LBFGS(
        [*parameters, bias], max_iter=_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )
    optimiser.step(objective)
    with torch.no_grad():
        scores = sample.held_out(highest(span_scores()).cpu().numpy())
        return (
            [p[:, -1] * unit for p, unit in zip(parameters, units, strict=True)],
            3 * bias[-1].item(),
            scores,
        )


def fit_profile(
    sample: Sample, centre: Reference, strength: float
) -> tuple[ProfileSignal, NDArray[np.float32]]:
    """Logistic regression on standardised log ID. `strength` is scikit-learn's C."""
    inputs = profile_inputs(centre, np.stack([features.id for features in sample.features]), sample.tokens)

    def fit(weights: NDArray[np.float32]) -> LogisticRegression:
        model = LogisticRegression(C=strength, max_iter=2000)
        return model.fit(inputs, sample.malicious, sample_weight=weights * np.count_nonzero(weights))

    models = Parallel(n_jobs=torch.get_num_threads(), prefer="threads")(
        map(delayed(fit), sample.narrowed(False).T)
    )
    scores = sample.held_out(np.stack([model.decision_function(inputs) for model in models], axis=1))
    return ProfileSignal(
        centre=centre, weights=models[-1].coef_[0].tolist(), bias=models[-1].intercept_[0]
    ), scores
