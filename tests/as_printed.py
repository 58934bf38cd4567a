"""The 2006 paper's algorithms, step by step as printed. Tests and benchmarks compare with these.

They share skrr's two departures: the intercept is not penalised, and the deletion that would
cross the threshold is not made.
"""

import numpy as np


def with_intercept(Z, alpha):
    design = np.column_stack([Z, np.ones(len(Z))])
    return design, design.T @ design + np.diag(np.append(np.full(Z.shape[1], alpha), 0))


def algorithm_1(Z, y, alpha, epsilon=np.inf, cap=np.inf):
    """Return the columns deleted, in order, and the total rise of the loss after each."""
    design, H = with_intercept(Z, alpha)
    b = design.T @ y.reshape(len(y), -1)
    R = np.linalg.inv(H)
    w = R @ b
    optimum = np.sum(b * w)
    P = np.arange(len(H))
    order, rises = [], []
    while len(P) > 1:
        s = np.argmin(np.sum(w[:-1] ** 2, axis=1) / np.diag(R)[:-1])  # (a)
        column = R[:, s] / R[s, s]
        w = np.delete(w - np.outer(column, w[s]), s, axis=0)  # (c)
        R = np.delete(np.delete(R - np.outer(column, R[s]), s, axis=0), s, axis=1)  # (b)
        deleted, P = P[s], np.delete(P, s)  # (d)
        rise = optimum - np.sum(b[P] * w)  # (e), with the sign of equation (17)
        if rise >= min(epsilon * optimum, cap):
            break
        order.append(deleted)
        rises.append(rise)
    return np.array(order, dtype=int), np.array(rises)


def algorithm_2(Z, y):
    """Decompose once, and return the leave-one-out error as a function of the penalty."""
    U, D, _ = np.linalg.svd(Z - Z.mean(axis=0), full_matrices=False)
    squares, centred = U**2, y - y.mean()
    rotated = U.T @ centred

    def error(alpha):
        kept = D**2 / (D**2 + alpha)
        residuals = (centred - U @ (kept * rotated)) / (1 - 1 / len(y) - squares @ kept)
        return np.mean(residuals**2)

    return error


def to_plus_minus_one(values, training):
    low, high = training.min(axis=0), training.max(axis=0)
    return 2 * (values - low) / (high - low) - 1


def algorithm_3(kernel, X, y, sigmas, alphas, epsilon, size=None):
    """Return the width, the penalty, the rows kept, and a function that predicts.

    A `size` overrules the rule for stopping.
    """
    inputs, targets = to_plus_minus_one(X, X), to_plus_minus_one(y, y)
    errors = {sigma: algorithm_2(kernel(inputs, inputs, sigma), targets) for sigma in sigmas}
    noise = min(error(alpha) for error in errors.values() for alpha in alphas)
    penalty = float(f"{noise:.2g}") if len(alphas) > 1 else alphas[0]
    sigma = min(sigmas, key=lambda sigma: errors[sigma](penalty))
    Z = kernel(inputs, inputs, sigma)
    cap = len(y) * errors[sigma](penalty) / 5
    deleted = algorithm_1(Z, targets, penalty, epsilon, cap)[0] if epsilon else []
    deleted = deleted if size is None else algorithm_1(Z, targets, penalty)[0][: len(y) - size]
    support = np.delete(np.arange(len(y)), deleted)
    alpha = min(alphas, key=algorithm_2(Z[:, support], targets))
    design, H = with_intercept(Z[:, support], alpha)
    w = np.linalg.solve(H, design.T @ targets)

    def predict(X_new):
        scaled = kernel(to_plus_minus_one(X_new, X), inputs[support], sigma) @ w[:-1] + w[-1]
        return y.min() + (scaled + 1) * np.ptp(y) / 2

    return sigma, alpha, support, predict
