"""Calibrating probabilities on validation data: temperature scaling, and stacking of ensembles.

Both minimize the log loss of `softmax(sum(weight * logits) + bias)`. The solver is Newton's method,
because importing `scipy.optimize` would add a third to the default classifier's training time.
"""

import numpy as np

from textgen.classify.decision import softmax

# L2 penalties on the distance from the initial values, so that a small validation set cannot make
# the model overconfident.
_WEIGHT_PENALTY = 0.5
_BIAS_PENALTY_PER_CLASS = 1.0
_MIN_WEIGHT = 0.1  # positive, so that a few unrepresentative examples cannot disable a member
_MAX_ITERATIONS = 60
_MAX_STEP_HALVINGS = 20
_LOSS_TOLERANCE = 1e-3  # nats, summed over the examples


def fit_inverse_temperature(logits: np.ndarray, targets: np.ndarray) -> float:
    """Return the multiplier of `logits` (texts, classes) that best predicts `targets`."""
    weights, _ = fit_ensemble_weights(logits[None], targets, initial_bias=None)
    return float(weights[0])


def fit_ensemble_weights(
    member_logits: np.ndarray, targets: np.ndarray, initial_bias: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return a weight for each ensemble member and a bias for each class.

    Args:
        member_logits: Of shape (members, texts, classes), for texts that no member was trained on.
        targets: The class index of each text.
        initial_bias: Of shape (classes,). None fixes the bias at zero. Weights start at 1.
    """
    member_count, text_count, class_count = member_logits.shape

    # The parameter vector holds the weights, then the biases.
    def build_vector(for_weights: float, for_biases: float) -> np.ndarray:
        return np.repeat([for_weights, for_biases], [member_count, class_count])

    initial_parameters = build_vector(1.0, 0.0)
    if initial_bias is not None:
        initial_parameters[member_count:] = initial_bias
    penalties = build_vector(_WEIGHT_PENALTY, _BIAS_PENALTY_PER_CLASS * class_count)
    lower_bounds = build_vector(_MIN_WEIGHT, -np.inf)
    is_trainable = build_vector(True, initial_bias is not None)

    def compute_loss_and_probabilities(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias = np.split(parameters, [member_count])
        probabilities = softmax(np.tensordot(weights, member_logits, 1) + bias)
        log_loss = -np.log(probabilities[np.arange(text_count), targets] + 1e-300).sum()
        penalty = penalties @ (parameters - initial_parameters) ** 2 / 2
        return log_loss + penalty, probabilities

    parameters = initial_parameters
    loss, probabilities = compute_loss_and_probabilities(parameters)
    for _ in range(_MAX_ITERATIONS):
        gradient, hessian = _compute_gradient_and_hessian(member_logits, probabilities, targets)
        gradient += penalties * (parameters - initial_parameters)
        hessian += np.diag(penalties)
        # A parameter at its lower bound is free only if the gradient would increase it.
        is_free = is_trainable & ((parameters > lower_bounds) | (gradient < 0))
        step = np.zeros(len(parameters))
        step[is_free] = np.linalg.solve(hessian[is_free][:, is_free], gradient[is_free])
        if step @ gradient < _LOSS_TOLERANCE:
            break
        for halving_count in range(_MAX_STEP_HALVINGS):  # backtracking line search
            candidate = np.maximum(parameters - step / 2**halving_count, lower_bounds)
            candidate_loss, probabilities = compute_loss_and_probabilities(candidate)
            if candidate_loss < loss:
                break
        else:
            break  # no step size reduces the loss
        parameters = candidate
        loss = candidate_loss
    return parameters[:member_count], parameters[member_count:]


def _compute_gradient_and_hessian(
    member_logits: np.ndarray, probabilities: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Differentiate the summed log loss with respect to the weights, then the biases."""
    expected_logits = np.einsum("mtc,tc->mt", member_logits, probabilities)
    centered_logits = member_logits - expected_logits[..., None]  # (members, texts, classes)
    weighted_logits = centered_logits * probabilities
    expected_counts = probabilities.sum(axis=0)  # (classes,)

    weight_gradient = -centered_logits[:, np.arange(len(targets)), targets].sum(axis=1)
    bias_gradient = expected_counts - np.bincount(targets, minlength=len(expected_counts))

    weight_block = np.tensordot(weighted_logits, centered_logits, ((1, 2), (1, 2)))
    cross_block = weighted_logits.sum(axis=1)  # (members, classes)
    bias_block = np.diag(expected_counts) - probabilities.T @ probabilities
    hessian = np.block([[weight_block, cross_block], [cross_block.T, bias_block]])
    return np.concatenate([weight_gradient, bias_gradient]), hessian
