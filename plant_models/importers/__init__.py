"""Recordings of real programs, and the workloads that replay them. docs/traces.md has the rules."""

from plant_models.importers.loading import load_trace
from plant_models.importers.recorded_device import with_recorded_clocks
from plant_models.importers.recording import Recording
from plant_models.importers.replay import (
    LEARNING_TOKENS,
    Replay,
    has_unseen_host,
    lengthened,
    replay_workload,
)

__all__ = [
    "LEARNING_TOKENS",
    "Recording",
    "Replay",
    "has_unseen_host",
    "lengthened",
    "load_trace",
    "replay_workload",
    "with_recorded_clocks",
]
