"""The paper's evaluation and every published claim, as one run that ends in a report."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tmpc.files import StrPath

if TYPE_CHECKING:
    from experiments.reproduction.outputs import Reproduction

__all__ = ["reproduce"]


def reproduce(
    out: StrPath,
    *,
    quick: bool = False,
    data: StrPath | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> "Reproduction":
    """Runs every experiment that `out` has not seen, and writes the report and its data there.

    Args:
        quick: Fewer tokens, seeds and grid points.
        data: The folder of measured data sets. Without it, the checks against them are absent.
        settings: Changed assumptions, such as `{"device.stall_power_share": 0.9}`.
        workers: How many local processes; by default, one for each core.
        scheduler: The address of a Dask scheduler, to use in their place.
    """
    # Here, since workers import this package too, and need none of the plotting.
    import pandas as pd

    from experiments.reproduction.outputs import publish
    from experiments.reproduction.results import collect
    from experiments.reproduction.runs.solvers import solver_times
    from experiments.reproduction.scope import Scope
    from experiments.sweeps import Cluster

    sets = None if data is None else Path(data).expanduser()
    scope = Scope.of(quick=quick, seed=seed, settings=settings, data=sets)
    if missing := scope.missing_data():
        note = f"{sets} lacks {', '.join(missing)}; those sets are marked absent"
        print(f"tmpc: {note}", file=sys.stderr)
    if (budget := scope.base.max_slowdown) >= 1:
        note = f"max_slowdown={budget:g} allows {budget:.0%} more time; 5% is 0.05"
        print(f"tmpc: {note}", file=sys.stderr)
    folder = Path(out).expanduser()
    with Cluster(workers=workers, scheduler=scheduler) as cluster:
        results, counts = collect(scope, folder, cluster)
    # Only now, when no worker competes for the cores.
    results.frames["solver_times"] = pd.DataFrame(solver_times())
    return publish(results, folder, counts)
