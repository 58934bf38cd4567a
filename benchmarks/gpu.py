"""A GPU beside the same machine's processors, and beside GPyTorch's sparse variational GP.

Needs the extra [gpu], and gpytorch. `--device cpu --rows 20000` tries the script without a GPU.
"""

import time

import click
import gpytorch
import numpy as np
import torch
from protocol import figure_row, friedman, print_table, waves

import skrr

TEST_ROWS = 50_000
INDUCING_POINTS, BATCH_ROWS, STEPS_PER_CHECK, RATES = 512, 4096, 50, (0.01, 0.05)
REACHED = 1.005  # the GP has reached skrr's test RMSE once it is within this factor


class SparseProcess(gpytorch.models.ApproximateGP):
    def __init__(self, points):
        belief = gpytorch.variational.CholeskyVariationalDistribution(len(points))
        super().__init__(gpytorch.variational.VariationalStrategy(self, points, belief))
        self.mean = gpytorch.means.ConstantMean()
        columns = points.shape[1]
        self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(ard_num_dims=columns))
        self.kernel.base_kernel.lengthscale = columns**0.5

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))


def time_skrr(X, y, X_test, y_test, device):
    start = time.perf_counter()
    model = skrr.SparseKernelRidge(device=device).fit(X, y)
    seconds = time.perf_counter() - start
    return seconds, float(np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2)))


def time_process(X, y, X_test, y_test, device, rate, goal, patience):
    """Train until the test RMSE reaches the goal. The time of checking it does not count."""

    def standard(values, like):
        return torch.asarray(
            (values - like.mean(axis=0)) / like.std(axis=0), dtype=torch.float32, device=device
        )

    inputs, targets, tests = standard(X, X), standard(y, y), standard(X_test, X)
    model = SparseProcess(inputs[:INDUCING_POINTS].clone()).to(device)
    bound = gpytorch.mlls.VariationalELBO(
        gpytorch.likelihoods.GaussianLikelihood().to(device), model, len(y)
    )
    optimiser, seconds, rmse = torch.optim.Adam(bound.parameters(), rate), 0.0, np.inf
    while rmse > REACHED * goal and seconds < patience:
        start = time.perf_counter()
        model.train()
        for rows in torch.randint(len(y), (STEPS_PER_CHECK, BATCH_ROWS), device=device):
            optimiser.zero_grad()
            (loss := -bound(model(inputs[rows]), targets[rows])).backward()
            optimiser.step()
        loss.item()  # waits for the GPU
        seconds += time.perf_counter() - start
        with torch.no_grad():
            predicted = torch.cat([model.eval()(part).mean for part in tests.split(BATCH_ROWS)])
        rmse = float(np.sqrt(np.mean((y.mean() + y.std() * predicted.cpu().numpy() - y_test) ** 2)))
    return seconds, rmse


@click.command(help=__doc__)
@click.option("--device", default="cuda", show_default=True)
@click.option(
    "--rows", default=10**6, show_default=True, help="The large fit has ten times as many."
)
@click.option("--patience", default=30.0, show_default=True, help="Seconds for each run of the GP.")
def main(device, rows, patience):
    test = friedman(TEST_ROWS, 20, seed=1)
    time_skrr(*friedman(10_000, 20), *test, device)  # starting the device is not timed
    large = time_skrr(*friedman(10 * rows, 20), *test, device)
    runs = [(f"friedman, {10 * rows:,} x 20", "skrr", *large)]
    figures = [figure_row("Seconds for the large fit", large[0], 1)]
    for make, columns in ((friedman, 20), (waves, 10)):
        X, y = make(rows + TEST_ROWS, columns)
        data, name = (X[:rows], y[:rows], X[rows:], y[rows:]), make.__name__
        ours, host = time_skrr(*data, device), time_skrr(*data, "cpu")
        tried = [time_process(*data, device, rate, ours[1], patience) for rate in RATES]
        # The quickest of the runs that reached skrr's error, or else the closest.
        process = min(tried, key=lambda run: (max(run[1], REACHED * ours[1]), run[0]))
        found = {"skrr": ours, "skrr, on the CPU": host, "GPyTorch": process}
        runs += [(f"{name}, {rows:,} x {columns}", by, *run) for by, run in found.items()]
        figures.append(figure_row(f"{name}: time against the CPU", ours[0] / host[0]))
        figures.append(figure_row(f"{name}: time against GPyTorch", ours[0] / process[0]))
    print_table(
        [
            {"Table": table, "Method": by, "Seconds": f"{seconds:.1f}", "RMSE": f"{rmse:.4f}"}
            for table, by, seconds, rmse in runs
        ]
    )
    print_table(figures)


if __name__ == "__main__":
    main()
