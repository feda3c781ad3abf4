"""The real llama-server, governed by three clocks and a power sensor, in virtual time."""

import random
from statistics import pstdev

import pytest
from shim_programs import llama_server
from stretched_board import StretchedBoard, saving, slowdown

pytestmark = pytest.mark.stacks

TURNS, LEARNING_TURNS = 120, 40
REPLY_TOKENS, IDLE_S = 25, 1.3


@pytest.mark.parametrize(("budget", "prefill_budget"), [(0.05, 0.05), (0.10, 0.03)])
def test_short_chat_turns_settle_keep_each_budget_and_beat_the_gpus_clock_alone(
    tmp_path, budget, prefill_budget
):
    board, lengths = StretchedBoard(tmp_path), random.Random(0)
    # A comparison would give turns, at random, to the stock governors: here, the top clocks.
    flags = ["--profile", board.profile_path, "--no-compare"]
    flags += ["--max-slowdown", budget, "--max-prefill-slowdown", prefill_budget]
    with llama_server(flags, environment=board.environment(virtual_idle_s=IDLE_S)) as post:
        for _ in range(TURNS):
            prompt = [50] * lengths.randint(16, 200)
            post("/completion", prompt=prompt, n_predict=REPLY_TOKENS, cache_prompt=False)
    passes = board.passes()
    assert len(passes) == TURNS * REPLY_TOKENS
    assert board.is_stock()

    turns = [passes[at : at + REPLY_TOKENS] for at in range(0, len(passes), REPLY_TOKENS)]
    prefill = [turn[0] for turn in turns]
    decode = [each for turn in turns for each in turn[1:]]
    replies = [slowdown(turn[1:]) for turn in turns[LEARNING_TURNS:]]
    phases = [(prefill, prefill_budget), (decode, budget)]
    gpu_alone, best = board.best_saving(phases, ["gpu"]), board.best_saving(phases)
    print(
        f"prefill {slowdown(prefill):.1%}, decode {slowdown(decode):.1%}, "
        f"later replies {min(replies):.1%} to {max(replies):.1%}, sd {pstdev(replies):.1%}; "
        f"saving {saving(passes):.1%}, GPU alone {gpu_alone:.1%}, best {best:.1%}"
    )
    assert slowdown(prefill) <= prefill_budget + 0.01
    assert slowdown(decode) <= budget + 0.01
    # Replies that alternated between the top and twice the budget would spread by the budget.
    assert pstdev(replies) < budget / 2
    assert sum(replies) / len(replies) > budget / 2
    assert gpu_alone < saving(passes) <= best
