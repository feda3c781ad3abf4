"""Running any function on a stream of points: in parallel, resumably, and into Parquet."""

import inspect
import json
import sys
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from experiments.sweeps import content
from experiments.sweeps.cluster import Cluster
from experiments.sweeps.dispatch import Dispatcher, Job
from experiments.sweeps.export import export
from experiments.sweeps.interrupts import deferred_interrupt
from experiments.sweeps.store import Store, open_store
from tmpc.errors import InputError
from tmpc.files import StrPath

if TYPE_CHECKING:
    import pandas as pd

_ERRORS_SHOWN = 5
_PREVIEW_S = 2.0
_PREVIEW_SHARE = 0.02  # of the driver's time, at most
_LOG_PERIOD_S = 30.0


class Point(NamedTuple):
    keywords: Mapping[str, Any]
    labels: Mapping[str, Any] | None = None  # its first columns; by default, the keywords
    group: object = None  # neighbours in one group go to one worker, to share what it caches
    identity: str = ""  # equal where two sweeps mean one point; by default, its labels


@dataclass(frozen=True)
class Outcome:
    """`points` is the sum of the next three. `errors` counts the commonest."""

    points: int
    computed: int
    reused: int
    failed: int
    errors: Mapping[str, int]
    path: Path
    _copy: IO[bytes] = field(repr=False)  # `path` may hold other sweeps too

    def frame(self, columns: Sequence[str] | None = None) -> "pd.DataFrame":
        """This run's rows, with all columns or with those of `columns` that exist."""
        import pandas as pd
        import pyarrow.parquet as pq

        if columns is not None:
            present = pq.read_schema(self._copy).names
            columns = [name for name in dict.fromkeys(columns) if name in present]
        frame = pd.read_parquet(self._copy, columns=columns)
        frame.attrs.update(self.counts())
        return frame

    def counts(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in ("points", "computed", "reused", "failed")}

    def failures(self) -> list[str]:
        """A line for each of the commonest errors."""
        return [f"{count} of {self.points} failed: {error}" for error, count in self.errors.items()]


def run_points(
    function: Callable[..., Any],
    points: Iterable[Point | Mapping[str, Any]],
    out: StrPath,
    *,
    cluster: Cluster,
    name: str = "results",
    sweep: str = "",
    total: int | None = None,
    progress: bool = True,
    time_left: bool = True,
    notes: Mapping[str, Any] | None = None,
) -> Outcome:
    """Calls `function(**keywords)` for each point that `out` has not seen.

    Args:
        function: At the top level of an importable module. It returns a row, or a list of rows.
        points: Keywords that JSON can hold, or `InputFile`s. They are drawn as they are needed.
        out: The folder for the cache, and for `NAME.parquet`.
        sweep: That file holds the latest run under each such name.
        total: How many points there are, for the time left, if they have no length.
        time_left: Whether to estimate it, which misleads if the longest points come first.
        notes: Stored with the rows; pandas shows them as `attrs`.
    """
    from tqdm import tqdm

    target, code = _identify(function)
    salt = content.digest_of(target, code, content.build_fingerprint())
    folder = Path(out).expanduser()
    path = folder / f"{name}.parquet"
    files: dict[str, content.InputFile] = {}
    total = len(points) if isinstance(points, Sized) else total
    looks: dict[str, Any] = {"unit": "point", "disable": not progress, "mininterval": 0.2}
    if not sys.stderr.isatty():
        looks |= dict.fromkeys(("delay", "mininterval", "maxinterval"), _LOG_PERIOD_S)
        looks |= {"file": _Log(), "ncols": 0, "miniters": 0}
    if not time_left:
        looks |= {"bar_format": "{desc}: {n}/{total} points in {elapsed}{postfix}", "ncols": None}

    def missing(store: Store) -> Iterator[Job]:
        for point in points:
            check_interrupt()
            keywords, labels, group, identity = point if isinstance(point, Point) else Point(point)
            text = content.encode(keywords, files)
            key = content.digest_of(salt, text)
            shown = json.dumps(keywords if labels is None else labels, default=_label)
            if store.want(key, shown, content.digest_of(identity or shown)) == "missing":
                yield Job(key, text, group)
            elif bar.total:
                bar.total -= 1  # the time left is that of points which take time

    with (
        open_store(folder) as store,
        tqdm(desc=sweep or name, total=total, **looks) as bar,
        deferred_interrupt() as check_interrupt,
    ):
        dispatcher = Dispatcher(cluster, target, code, missing(store), files)
        # An interrupted run must not leave the last one's rows, so they go at the first result.
        preview_s = 0.0 if path.is_file() else time.monotonic() + _PREVIEW_S
        for results in dispatcher.results():
            bar.set_postfix_str("" if dispatcher.workers else "waiting for workers", refresh=False)
            bar.update(len(results))
            if results:
                store.record(results)
            check_interrupt()
            if results and (start_s := time.monotonic()) > preview_s:
                export(store, path, sweep, notes or {}, complete=False).close()
                cost_s = time.monotonic() - start_s
                preview_s = start_s + max(_PREVIEW_S, cost_s / _PREVIEW_SHARE)
        bar.leave = bool(bar.n)
        copy = export(store, path, sweep, notes or {}, complete=True)
        wanted, reused, failed = store.counts()
        errors = store.errors(_ERRORS_SHOWN)
    outcome = Outcome(wanted, wanted - reused - failed, reused, failed, errors, path, copy)
    weakref.finalize(outcome, copy.close)
    return outcome


class _Log:
    """Takes a progress bar's redrawings, and prints each as a plain line."""

    def write(self, text: str) -> None:
        if line := text.strip():
            print(line, file=sys.stderr, flush=True)


def _identify(function: Callable[..., Any]) -> tuple[str, str]:
    """How a worker finds the function, and the fingerprint that it must have."""
    name = getattr(function, "__qualname__", repr(function))
    module = sys.modules.get(function.__module__)
    if module is None or module.__name__ == "__main__" or vars(module).get(name) is not function:
        raise InputError(f"{name}: must be at the top level of a module that workers can import")
    return f"{module.__name__}:{name}", content.source_fingerprint(inspect.getfile(module))


def _label(value: Any) -> Any:
    return value.path.name if isinstance(value, content.InputFile) else content.plain(value)
