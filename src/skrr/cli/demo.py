"""`skrr demo`: real data, beside the kernel model that most people would reach for."""

from dataclasses import replace

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from skrr.estimators.sparse_ridge import SparseKernelRidge
from skrr.reports.summary import summary


def run_demo() -> str:
    data = load_diabetes(scaled=False)
    X, y = data.data, data.target
    grid = {"C": [0.1, 1, 10], "gamma": np.array([0.03, 0.1, 0.3, 1, 3]) / X.shape[1]}
    search = GridSearchCV(SVR(), grid, cv=3, scoring="neg_mean_squared_error")
    svr = TransformedTargetRegressor(
        make_pipeline(StandardScaler(), search), transformer=StandardScaler()
    )
    rivals = {
        "skrr": (SparseKernelRidge(), lambda fit: fit.n_centers_),
        "SVR, tuned": (svr, lambda fit: len(fit.regressor_[-1].best_estimator_.support_)),
    }
    lines = [
        f"Diabetes progression (Efron et al., 2004): {len(X)} rows, {X.shape[1]} columns.",
        "Means over five folds:\n",
        f"{'':<12}{'Test RMSE':>10}{'Centres':>10}{'Fit time':>10}",
    ]
    folds = KFold(5, shuffle=True, random_state=0)
    for name, (estimator, size) in rivals.items():
        runs = cross_validate(
            estimator, X, y, cv=folds, scoring="neg_root_mean_squared_error", return_estimator=True
        )
        rmse, seconds = -runs["test_score"].mean(), runs["fit_time"].mean()
        centers = np.mean([size(fit) for fit in runs["estimator"]])
        lines.append(f"{name:<12}{rmse:>10.1f}{centers:>10.1f}{seconds:>8.2f} s")
    model = SparseKernelRidge().fit(X, y).model_
    named = replace(model, column_names=tuple(data.feature_names), target_names=("progression",))
    return "\n".join([*lines, "\nskrr's model of all the rows:\n", summary(named)])
