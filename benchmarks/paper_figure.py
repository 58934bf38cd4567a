"""Draw Figure 2 of Wang, Bo and Jiao (2006): the rows that SKRR and SVR keep on sinc."""

import click
import paper_protocol
from matplotlib.figure import Figure

from skrr import BackwardDeletionRidge


@click.command(help=__doc__)
@click.option("-o", "--output", default="figure-2.png", show_default=True)
def main(output):
    data = paper_protocol.sinc(seed=0)
    ours = BackwardDeletionRidge().fit(data.X, data.y)
    svr = paper_protocol.fit_svr(data.X, data.y)[0]
    panels = [("SKRR", ours, ours.support_), ("SVR", svr, svr[-1].best_estimator_.support_)]
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, (name, model, kept) in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        axes.plot(data.X, data.y, ".", color="grey", markersize=4, label="training rows")
        axes.plot(data.X_test, data.y_test, ":", color="black", label="sinc")
        axes.plot(data.X_test, model.predict(data.X_test), color="tab:red", label="model")
        axes.plot(data.X[kept], data.y[kept], "o", fillstyle="none", label="rows kept")
        axes.set(title=f"{name}: {len(kept)} rows kept", xlabel="x")
    figure.axes[0].legend(frameon=False)
    figure.savefig(output, dpi=100)


if __name__ == "__main__":
    main()
