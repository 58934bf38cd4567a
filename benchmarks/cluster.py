"""The passes and the bytes of a fit on a local Dask cluster, beside the same fit in memory."""

import time

import click
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, get_task_stream
from protocol import friedman, print_table

import skrr

PART_ROWS, COLUMNS = 250_000, 20


def read_part(block_id=None):
    return np.column_stack(friedman(PART_ROWS, COLUMNS, seed=block_id[0] + 1))


def bytes_sent(client):
    """What the workers have sent, to each other and toward the client."""
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def measure(client, estimator, parts):
    table = da.map_blocks(
        read_part, chunks=((PART_ROWS,) * parts, (COLUMNS + 1,)), meta=np.empty((0, 0))
    )
    X_test, y_test = friedman(50_000, COLUMNS)
    classes = isinstance(estimator, skrr.SparseKernelClassifier)
    X, y = table[:, :-1], table[:, -1] > 14 if classes else table[:, -1]

    def error(model):
        predicted = model.predict(X_test)
        return (
            np.mean(predicted != (y_test > 14))
            if classes
            else np.sqrt(np.mean((predicted - y_test) ** 2))
        )

    before, start = bytes_sent(client), time.perf_counter()
    with get_task_stream() as stream:
        estimator.fit(X, y)
    seconds, sent = time.perf_counter() - start, bytes_sent(client) - before
    spans = [
        span for task in stream.data for span in task["startstops"] if span["action"] == "compute"
    ]
    passes = sum(str(task["key"]).startswith("skrr") for task in stream.data) / parts
    return {
        "Task": "classification" if classes else "regression",
        "Rows": f"{len(X):,}",
        "Table, MB": f"{table.nbytes / 1e6:,.0f}",
        "Sent, MB": f"{sent / 1e6:.1f}",
        "Passes": f"{passes:.0f}",
        "Seconds": f"{seconds:.1f}",
        "Workers' seconds": f"{sum(span['stop'] - span['start'] for span in spans):.1f}",
        "Test error": f"{error(estimator):.4f}",
        "In memory": f"{error(estimator.fit(X.compute(), y.compute())):.4f}",
    }


@click.command(help=__doc__)
def main():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        runs = [
            (skrr.SparseKernelRidge(), 4),
            (skrr.SparseKernelRidge(), 20),
            (skrr.SparseKernelClassifier(), 20),
        ]
        print_table([measure(client, estimator, parts) for estimator, parts in runs])


if __name__ == "__main__":
    main()
