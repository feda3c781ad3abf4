"""Infers each model's steps from the times at which its streams give tokens."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from runtime_bridge.proxy.messages import Prompt
from runtime_bridge.session import Session

MAX_MODELS = 8
UNSTREAMED = "(unstreamed)"

_SHORTEST_STEP_S = 0.002  # tokens that come closer together are from one pass
_PREFILL_CHUNK = 512  # the fewest tokens of a prompt that servers take into one pass, as a rule
_MOST_UNSEEN = 4096

# Mixed work is decoding, and perhaps a newcomer's prompt. Either phase's clocks could break the
# other's budget, so it is no step: a request that is open and has no step runs at the top.
Work = Literal["prefill", "decode", "mixed", None]


@dataclass(eq=False)
class Reply:
    prompt: Prompt
    tokens: int = 0
    passes_waited: int = 0

    @property
    def may_be_prefilling(self) -> bool:
        """Once the others have had more passes than its prompt needs, it is in a queue."""
        return not self.tokens and self.passes_waited <= 2 + self.prompt.tokens / _PREFILL_CHUNK


class Batch:
    """The replies of one model. A pass gives each of them a token, so a step has ended when one
    of them is heard for the second time."""

    def __init__(self, session: Session, replies: list[Reply]) -> None:
        self.session, self.replies = session, replies
        self.work: Work = None
        self._start_s = 0.0
        self._heard: set[Reply] = set()
        self._generated = 0

    def add(self, reply: Reply, now_s: float) -> None:
        self.replies.append(reply)
        self._follow(now_s)

    def hear(self, reply: Reply, tokens: int, now_s: float) -> None:
        is_first = not reply.tokens
        reply.tokens += tokens
        self._generated += tokens
        is_repeated = reply in self._heard and now_s - self._start_s >= _SHORTEST_STEP_S
        if is_repeated or (is_first and self.work != "decode"):
            if self.work in ("prefill", "decode"):
                self.session.step_end(generated=self._generated, time_s=now_s)
                self._generated = 0
            for each in self.replies:
                each.passes_waited += 1
            self._heard.clear()
            self._start(self._present_work(), now_s)
        self._heard.add(reply)

    def remove(self, reply: Reply, unseen: int, now_s: float) -> None:
        self.replies.remove(reply)
        self._heard.discard(reply)
        self._generated += min(unseen, _MOST_UNSEEN)
        for other in self.replies:
            other.passes_waited = 0  # a place in the batch has come free
        self._follow(now_s)

    def _present_work(self) -> Work:
        if any(reply.tokens for reply in self.replies):
            return "mixed" if any(reply.may_be_prefilling for reply in self.replies) else "decode"
        return "prefill" if any(reply.prompt.is_streamed for reply in self.replies) else None

    def _follow(self, now_s: float) -> None:
        """If the work has changed between two tokens, the open step is dropped."""
        if (work := self._present_work()) != self.work:
            for _ in range(self._generated):
                self.session.token_end()
            self._generated = 0
            self._start(work, now_s)

    def _start(self, work: Work, now_s: float) -> None:
        if self.work is not None and work != "decode" and work != self.work:
            self.session.request_end()
        self.work, self._start_s = work, now_s
        if work == "decode":
            batch = [reply.prompt.tokens + reply.tokens for reply in self.replies if reply.tokens]
            self.session.step_start(work, len(batch), sum(batch), time_s=now_s)
        elif work == "prefill":
            # A prompt's length would mislead: the server may have cached any part of it, and
            # may be loading the model. Told no size, the law keeps a wide margin.
            self.session.step_start(work, None, None, time_s=now_s)
        elif work == "mixed":
            self.session.request_start()


class Traffic:
    """All the requests in flight. A model gets a session with its first token, so that a
    mistyped name leaves nothing in the service."""

    def __init__(self, open_session: Callable[[str], Session]) -> None:
        self._open_session = open_session
        self._replies: dict[str, list[Reply]] = {}
        self._batches: dict[str, Batch] = {}  # the latest used comes last
        self._guard: Session | None = None
        self._is_guarding = False

    def begin(self, prompt: Prompt, now_s: float) -> Reply:
        reply = Reply(prompt)
        if batch := self._batches.pop(prompt.model, None):
            self._batches[prompt.model] = batch
            batch.add(reply, now_s)
        else:
            self._replies.setdefault(prompt.model, []).append(reply)
        self._guard_unseen_work()
        return reply

    def hear(self, reply: Reply, tokens: int, now_s: float) -> None:
        model = reply.prompt.model
        if model not in self._batches and self._make_room():
            self._batches[model] = Batch(self._open_session(model), self._replies.pop(model))
        if model in self._batches:
            self._batches[model].hear(reply, tokens, now_s)
        self._guard_unseen_work()

    def end(self, reply: Reply, unseen: int, now_s: float) -> None:
        model = reply.prompt.model
        if model in self._batches:
            self._batches[model].remove(reply, unseen, now_s)
        else:
            self._replies[model].remove(reply)
            if not self._replies[model]:
                del self._replies[model]
        self._guard_unseen_work()

    def close(self) -> None:
        for session in (self._guard, *(batch.session for batch in self._batches.values())):
            if session is not None:
                session.close()

    def _make_room(self) -> bool:
        idle = [model for model, batch in self._batches.items() if not batch.replies]
        if len(self._batches) == MAX_MODELS and idle:
            self._batches.pop(idle[0]).session.close()
        return len(self._batches) < MAX_MODELS

    def _guard_unseen_work(self) -> None:
        """Work that shows no steps has no budget, so another model's must not slow it."""
        busy = [batch.work is not None for batch in self._batches.values() if batch.replies]
        is_needed = any(busy) and (bool(self._replies) or not all(busy))
        if is_needed:
            self._guard = self._guard or self._open_session(UNSTREAMED)
            self._guard.request_start()  # again and again, or the service would take it for idle
        elif self._guard and self._is_guarding:
            self._guard.request_end()
        self._is_guarding = is_needed
