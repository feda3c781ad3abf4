"""The law on a simulated server, told only what the proxy infers from the times of tokens."""

import random
from dataclasses import dataclass

import pytest
from step_board import CLOCKS, Board, slowdown

import tmpc
from runtime_bridge.proxy.messages import Prompt
from runtime_bridge.proxy.steps import Reply, Traffic

BUDGET = 0.05


@dataclass
class Job:
    reply: Reply
    uncached: int
    length: int


class Session:
    def __init__(self, board, law):
        self.board, self.law = board, law

    def step_start(self, phase, tokens, context, *, time_s):
        self.board.ask(self.law.step_start(time_s, phase=phase, tokens=tokens, context=context))

    def step_end(self, *, generated, time_s):
        self.law.step_end(time_s)

    def request_end(self):
        self.board.ask(self.law.request_end(self.board.now_s))

    def token_end(self):
        pass

    request_start = token_end


class Unhooked:
    """Gives the law the board's readings, but none of its steps."""

    def __init__(self, law):
        self.power, self.level_applied = law.power, law.level_applied

    def step_start(self, *_, **__):
        return {}

    def step_end(self, *_):
        pass


def serve(seed, slots, gap_s, requests=80):
    """A prompt is taken in before the next pass, if there is a slot. Much of it may be cached."""
    law, draw = tmpc.design(clocks=CLOCKS, max_slowdown=BUDGET).controller(), random.Random(seed)
    board = Board(Unhooked(law), seed=seed)
    traffic = Traffic(lambda _: Session(board, law))
    waiting, running, next_s = [], [], 0.0

    def give_tokens(jobs):
        for job in draw.sample(jobs, len(jobs)):
            traffic.hear(job.reply, 1, board.now_s)
        for job in [job for job in running if job.reply.tokens == job.length]:
            running.remove(job)
            traffic.end(job.reply, 0, board.now_s)

    def arrive():
        nonlocal requests, next_s
        while requests and next_s <= board.now_s + 1e-6:
            uncached = draw.randint(16, 400)
            prompt = Prompt("m", uncached + draw.choice([0, draw.randint(0, 3000)]), True)
            waiting.append(Job(traffic.begin(prompt, board.now_s), uncached, draw.randint(20, 150)))
            requests, next_s = requests - 1, next_s + draw.expovariate(1 / gap_s)

    while requests or waiting or running:
        if waiting and len(running) < slots:
            running.append(job := waiting.pop(0))
            board.step("prefill", job.uncached)
            served = [job]
        elif served := list(running):
            context = sum(job.reply.prompt.tokens + job.reply.tokens for job in running)
            board.step("decode", len(running), context)
        else:
            board.advance(next_s - board.now_s, board.base_w)
        arrive()
        give_tokens(served)
    return board


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("slots", "gap_s"), [(1, 20.0), (1, 4.0), (4, 2.0)])
def test_both_budgets_hold_alone_in_a_queue_and_in_a_batch(seed, slots, gap_s):
    board = serve(seed, slots, gap_s)
    assert slowdown(board.phase("decode")) < BUDGET
    assert slowdown(board.phase("prefill")) < BUDGET
    assert board.share(BUDGET) > 2 / 3
