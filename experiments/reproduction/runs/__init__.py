"""What a worker computes. Each experiment takes keywords that JSON can hold, and returns rows."""

import json
from collections.abc import Callable
from typing import Any

from experiments.conditions import CONDITIONS, run_condition
from experiments.heat_limits.study import heat_limits
from experiments.reproduction.runs import boards, control, families, measured, phones, tokens
from experiments.spec import RunSpec

EXPERIMENTS: dict[str, Callable[..., list[dict[str, Any]]]] = {
    "token": tokens.token,
    "close_up": tokens.close_up,
    "disturbance": tokens.disturbance,
    "evaluation": phones.evaluation,
    "difference": phones.difference,
    "reaction": phones.reaction,
    "learning": phones.learning,
    "budget": phones.budget,
    "map": phones.latency_map,
    "paper_family": families.paper_phone,
    "favourable_load": families.favourable_load,
    "genie_family": families.genie_npu,
    "notes_family": families.notes_devices,
    "tube": control.tube,
    "heat_limits": heat_limits,
    "reduction": control.reduction,
    "ablation": control.ablation,
    "chat": boards.chat,
    "validation": measured.validation,
    **dict.fromkeys(CONDITIONS, run_condition),
}


def run_experiment(experiment: str, keywords: dict[str, Any]) -> dict[str, str]:
    """The rows travel as text, since experiments that share a queue do not share columns."""
    if "spec" in keywords:
        keywords = keywords | {"spec": RunSpec.from_json(keywords["spec"])}
    rows = EXPERIMENTS[experiment](**keywords)
    return {"rows": json.dumps(rows, default=lambda value: value.item())}
