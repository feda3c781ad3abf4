"""The figures and verdicts that the report's text shows. paper/ holds only the words around them.

Each section is null in the report's data if an experiment that it needs has failed.
"""

from collections.abc import Callable
from typing import Any

from experiments.reproduction.facts import (
    answer,
    boards,
    evaluation,
    heat_limits,
    method,
    robustness,
)
from experiments.reproduction.results import Results

SECTIONS: tuple[Callable[[Results], Any], ...] = (
    method.setup,
    method.token,
    method.debt_law,
    method.tube,
    method.disturbance,
    method.reduction,
    method.solvers,
    heat_limits.heat_limits,
    answer.headline,
    answer.family,
    answer.difference,
    evaluation.governors,
    evaluation.contest,
    evaluation.reaction,
    evaluation.learning,
    evaluation.scenarios,
    boards.chat,
    robustness.latency_map,
    robustness.budgets,
    robustness.ablation,
    robustness.validation,
)


def gather_facts(results: Results) -> dict[str, Any]:
    return {each.__name__: results.attempt(f"text {each.__name__}", each) for each in SECTIONS}
