"""Reads what the governor needs from the requests and streamed replies of inference servers.

It knows Ollama's lines of JSON, and the server-sent events of OpenAI's chat, completions and
responses, of Anthropic's messages, and of llama-server's and LM Studio's own interfaces.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

MAX_MESSAGE_BYTES = 32 << 20  # a longer request or line passes unread

_BYTES_PER_TOKEN = 4
_NAME_LENGTH = 128  # vLLM names a model by its path, whose end says the most
_UNPRINTABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")
_STREAMED_BY_DEFAULT = ("/api/chat", "/api/generate")
_GENERATING = ("/chat", "/generate", "/completions", "/completion", "/responses", "/messages")
_OTHER_WORK = ("/infill", "/embed", "/embedding", "/embeddings", "/rerank", "/transcriptions")
_PROMPT_KEYS = ("prompt", "messages", "input", "system", "instructions", "tools")
_MEDIA_KEYS = ("images", "image_url", "input_audio", "data", "data_url", "file_data")
_OUTPUT_KEYS = ("content", "text", "response", "thinking", "reasoning", "reasoning_content")
_CALL_KEYS = ("tool_calls", "function_call", "refusal")
_TOTALS = (
    "eval_count",
    "usage.completion_tokens",
    "usage.output_tokens",
    "response.usage.output_tokens",
    "timings.predicted_n",
    "result.stats.total_output_tokens",
)


@dataclass(frozen=True)
class Prompt:
    model: str
    tokens: int  # an estimate: servers give the count only at the end, if at all
    is_streamed: bool


def is_inference(method: str, path: str) -> bool:
    return method == "POST" and path.endswith(_GENERATING + _OTHER_WORK)


def read_prompt(path: str, body: bytes) -> Prompt | None:
    """None for one of Ollama's cloud models, which works on another machine."""
    request = _parse(body)
    model = _field(request, "model")
    model = model if isinstance(model, str) and model else "default"
    if model.endswith((":cloud", "-cloud")):
        return None
    stream = _field(request, "stream")
    return Prompt(
        _UNPRINTABLE.sub("?", model.removesuffix(":latest")[-_NAME_LENGTH:]),
        _text_bytes([_field(request, key) for key in _PROMPT_KEYS]) // _BYTES_PER_TOKEN,
        request is not None and (path.endswith(_STREAMED_BY_DEFAULT) if stream is None else stream),
    )


class TokenCounter:
    """Counts the tokens of one streamed reply, however its bytes are cut up."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._seen = self._total = 0

    def feed(self, chunk: bytes) -> int:
        """How many events with output this chunk completes. Each is taken for one token."""
        *ends, rest = chunk.split(b"\n")
        before = self._seen
        for end in ends:
            self._read((self._line + end).removeprefix(b"data:").strip())
            self._line.clear()
        if len(self._line) < MAX_MESSAGE_BYTES:
            self._line += rest
        return self._seen - before

    @property
    def unseen(self) -> int:
        """Tokens that the server has counted, and that had no event of their own."""
        return max(self._total - self._seen, 0)

    def _read(self, line: bytearray) -> None:
        if line.startswith(b"{") and (event := _parse(line)):
            self._seen += _tokens_in(event)
            for path in _TOTALS:
                if isinstance(total := _field(event, path), int):
                    self._total = total


def _tokens_in(event: dict[str, Any]) -> int:
    if isinstance(kind := event.get("type"), str):
        return kind.endswith((".delta", "content_block_delta"))
    if isinstance(choices := event.get("choices"), list):
        return sum(_has_output(_field(choice, "delta") or choice) for choice in choices)
    return _has_output(event.get("message") or event)


def _has_output(part: object) -> bool:
    return isinstance(part, dict) and any(map(part.get, _OUTPUT_KEYS + _CALL_KEYS))


def _parse(text: bytes | bytearray) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _field(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text_bytes(parts: list[Any]) -> int:
    total = 0
    while parts:
        match part := parts.pop():
            case str():
                total += len(part.encode(errors="replace"))
            case int():  # a token's id
                total += _BYTES_PER_TOKEN
            case list():
                parts += part
            case dict():
                parts += (value for key, value in part.items() if key not in _MEDIA_KEYS)
    return total
