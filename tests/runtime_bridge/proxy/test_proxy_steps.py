"""What the proxy reads from requests and streams, and the steps that it makes of them."""

import json
from collections import defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime_bridge.proxy.messages import Prompt, TokenCounter, is_inference, read_prompt
from runtime_bridge.proxy.steps import MAX_MODELS, UNSTREAMED, Traffic


def lines(*events):
    return b"".join(json.dumps(event, ensure_ascii=False).encode() + b"\n" for event in events)


def sse(*events):
    return b"".join(b"event: x\r\ndata: %s\r\n\r\n" % lines(event).strip() for event in events)


def delta(**fields):
    return {"choices": [{"index": 0, "delta": fields}], "usage": None}


# Each has three events with output, and a count of five.
STREAMS = {
    "ollama chat": lines(
        {"message": {"role": "assistant", "content": "", "thinking": "é"}, "done": False},
        {"message": {"role": "assistant", "content": "\n"}, "done": False},
        {"message": {"content": "", "tool_calls": [{"function": {"name": "f"}}]}, "done": False},
        {"message": {"role": "assistant", "content": ""}, "done": True, "eval_count": 5},
    ),
    "ollama generate": lines(*[{"response": "a"}] * 3, {"response": "", "eval_count": 5}),
    "chat": sse(
        delta(role="assistant", content=""),
        delta(reasoning_content="a", content=None),
        delta(reasoning="b"),
        delta(tool_calls=[{"function": {"arguments": "{"}}]),
        delta(),
        {"choices": [], "usage": {"completion_tokens": 5}},
    )
    + b": ping\n\ndata: [DONE]\n\n",
    "completions": sse(
        {"choices": [{"text": "a"}, {"text": "b"}]},
        {"choices": [{"text": "c"}], "usage": {"completion_tokens": 5}},
    ),
    "responses": sse(
        {"type": "response.created", "response": {"usage": None}},
        {"type": "response.reasoning_summary_text.delta", "delta": "a"},
        {"type": "response.output_text.delta", "delta": "b"},
        {"type": "response.function_call_arguments.delta", "delta": "{"},
        {"type": "response.output_text.done", "text": "b"},
        {"type": "response.completed", "response": {"usage": {"output_tokens": 5}}},
    ),
    "messages": sse(
        *[{"type": "content_block_delta", "delta": {"text": "a"}}] * 3,
        {"type": "message_delta", "usage": {"output_tokens": 5}},
    ),
    "llama-server": sse(*[{"content": "a"}] * 3, {"content": "", "timings": {"predicted_n": 5}}),
    "lm studio": sse(
        {"type": "prompt_processing.progress", "progress": 0.5},
        *[{"type": "message.delta", "content": "a"}] * 3,
        {"type": "chat.end", "result": {"stats": {"total_output_tokens": 5}}},
    ),
}


@pytest.mark.parametrize("size", [1, 7, 10_000])
@pytest.mark.parametrize("name", STREAMS)
def test_tokens_are_counted_however_the_stream_is_cut(name, size):
    stream, counter = STREAMS[name], TokenCounter()
    seen = sum(counter.feed(stream[at : at + size]) for at in range(0, len(stream), size))
    assert (seen, counter.unseen) == (3, 2)


KEYS = st.sampled_from(["choices", "delta", "type", "message", "usage", "model", "prompt", "text"])
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.dictionaries(KEYS, ANY_JSON))
def test_json_of_any_shape_is_read_without_an_error(value):
    assert TokenCounter().feed(lines(value)) >= 0
    assert read_prompt("/api/chat", lines(value)).model


def test_a_request_gives_its_model_and_its_length_without_its_images():
    chat = {"model": "qwen3:latest", "messages": [{"content": "a" * 400, "images": ["b" * 9000]}]}
    assert read_prompt("/api/chat", lines(chat)) == Prompt("qwen3", 100, True)
    assert not read_prompt("/api/chat", lines(chat | {"stream": False})).is_streamed
    assert not read_prompt("/v1/chat/completions", lines(chat)).is_streamed
    assert not read_prompt("/api/chat", b"[" * 100_000).is_streamed
    assert read_prompt("/api/chat", lines({"model": "gpt-oss:120b-cloud"})) is None
    assert is_inference("POST", "/v1/embeddings")
    assert not is_inference("POST", "/api/pull")


class Recorder:
    """Stands for a session. A step is (phase, tokens, milliseconds, generated)."""

    def __init__(self):
        self.steps, self.tokens, self.open, self.in_request, self.closed = [], 0, None, False, False

    def step_start(self, phase, tokens, context, *, time_s):
        assert self.open is None, "this would pass off the open step as a whole one"
        self.open, self.in_request, self.context = (phase, tokens, time_s), True, context

    def step_end(self, *, generated, time_s):
        (phase, tokens, start_s), self.open = self.open, None
        self.steps.append((phase, tokens, round(1e3 * (time_s - start_s)), generated))
        self.tokens += generated

    def token_end(self):
        self.tokens += 1

    def request_start(self):
        self.in_request = True

    def request_end(self):
        self.open, self.in_request = None, False

    def close(self):
        self.closed = True


class Scene:
    """A proxy that has seen the model `m` before. Times are in milliseconds."""

    def __init__(self):
        self.sessions = defaultdict(Recorder)
        self.traffic = Traffic(self.sessions.__getitem__)
        self.session = self.warm_up("m")

    def warm_up(self, model):
        reply = self.begin(0, model)
        self.hear(0, reply)
        self.end(0, reply)
        self.sessions[model].tokens = 0
        return self.sessions[model]

    def begin(self, ms, model="m", tokens=100, is_streamed=True):
        return self.traffic.begin(Prompt(model, tokens, is_streamed), ms / 1e3)

    def hear(self, ms, *replies):
        for index, reply in enumerate(replies):
            self.traffic.hear(reply, 1, ms / 1e3 + index * 1e-5)

    def end(self, ms, reply, unseen=0):
        self.traffic.end(reply, unseen, ms / 1e3)


@pytest.fixture
def scene():
    return Scene()


def test_a_reply_is_a_prefill_of_unknown_size_and_a_step_for_each_token(scene):
    reply = scene.begin(0)
    for ms in (300, 320, 345):
        scene.hear(ms, reply)
    assert scene.session.context == 103
    scene.end(346, reply, unseen=1)
    expected = [("prefill", None, 300, 1), ("decode", 1, 20, 1), ("decode", 1, 25, 1)]
    assert (scene.session.steps, scene.session.tokens) == (expected, 4)
    assert not scene.session.in_request


def test_streams_of_one_model_are_one_batch_in_whatever_order_they_come(scene):
    a, b, c = replies = [scene.begin(0) for _ in range(3)]
    for ms, order in enumerate([(a, b, c), (a, b, c), (c, a, b), (b, c, a), (b, a, c)]):
        scene.hear(100 + 20 * ms, *order)
    scene.end(181, b)
    scene.hear(200, a, c)
    scene.hear(220, c, a)
    assert [step[:3] for step in scene.session.steps] == [
        ("prefill", None, 100),
        *[("decode", 3, 20)] * 5,
        ("decode", 2, 20),
    ]
    for reply in (a, c):
        scene.end(221, reply)
    assert scene.session.tokens == sum(reply.tokens for reply in replies) == 19


def test_a_burst_of_speculated_tokens_is_one_step(scene):
    reply = scene.begin(0)
    for ms, kept in ((50, 1), (80, 4), (110, 2), (140, 3)):
        scene.hear(ms, *[reply] * kept)
    assert [step[:3] for step in scene.session.steps[1:]] == [("decode", 1, 30)] * 3


def test_a_newcomers_prompt_runs_at_the_top_and_teaches_nothing(scene):
    first = scene.begin(0)
    scene.hear(100, first)
    second = scene.begin(110)
    assert (scene.session.open, scene.session.in_request) == (None, True)
    scene.hear(120, first)
    scene.hear(520, first, second)
    scene.hear(540, first, second)
    phases = [step[:3] for step in scene.session.steps[1:]]
    assert phases == [("decode", 2, 20)]


def test_a_queue_does_not_stop_the_governing_nor_count_as_a_prefill(scene):
    first, second = scene.begin(0), scene.begin(0)
    for ms in range(100, 1100, 20):
        scene.hear(ms, first)
    assert [step[:3] for step in scene.session.steps[1:]] == [("decode", 1, 20)] * 47
    scene.end(1081, first)
    scene.hear(1181, second)
    assert scene.session.steps[-1] == ("prefill", None, 100, 1)


def test_a_reply_that_is_not_streamed_is_left_to_the_stock_governor(scene):
    reply = scene.begin(0, is_streamed=False)
    assert not any(session.in_request for session in scene.sessions.values())
    scene.end(900, reply)
    assert not scene.session.steps


@pytest.mark.parametrize("other", ["known", "new"])
def test_unseen_work_of_another_model_keeps_the_top_while_a_stream_is_governed(scene, other):
    scene.warm_up("known")
    for ends_first in (0, 1):
        replies = [scene.begin(0), scene.begin(0, other, is_streamed=False)]
        assert scene.sessions[UNSTREAMED].in_request
        scene.end(1, replies.pop(ends_first))
        assert not scene.sessions[UNSTREAMED].in_request
        scene.end(2, *replies)


def test_models_that_gave_nothing_get_no_session_and_the_stalest_gives_way(scene):
    scene.end(1, scene.begin(0, "mistyped"))
    assert list(scene.sessions) == ["m"]
    for index in range(MAX_MODELS):
        scene.warm_up(str(index))
    assert [name for name, session in scene.sessions.items() if session.closed] == ["m"]
