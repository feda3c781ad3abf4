"""Reads back what a session recorded."""

from tmpc.trace import KernelRun, RequestEnd, RequestStart, Step, TokenEnd, TraceReader

_MARKS = {RequestStart: "(", KernelRun: "k", TokenEnd: "t", RequestEnd: ")"}


def records(path, kind=object):
    with TraceReader(path) as reader:
        return [record for record in reader if isinstance(record, kind)]


def kernels_of(path):
    return records(path, KernelRun)


def steps_of(path):
    """Each step's phase, tokens and context."""
    return [(step.phase, step.tokens, step.context) for step in records(path, Step)]


def models_of(path):
    return [step.model for step in records(path, Step)]


def outline(path):
    """One request of two tokens, with three kernels in each, is "(kkktkkkt)"."""
    return "".join(_MARKS.get(type(record), "") for record in records(path))
