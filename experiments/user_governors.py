"""A user's governor: what it is told, and how one that is named as `file.py:Name` is run."""

import ctypes
import functools
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from pathlib import Path
from types import ModuleType, TracebackType
from typing import Any

from experiments.rivals.base import Ladders
from experiments.scenario import Scenario
from plant_models import FixedClock, Oracle
from plant_models.simulator import Policy
from tmpc._native import Controller
from tmpc.errors import InputError
from tmpc.files import read_text
from tmpc.parameters import unknown

Factory = Callable[..., Policy]  # takes the ladder, and then keywords

_MODULE = "tmpc_own_governor"
_ANSWERING = (
    "kernel_start",
    "kernel_end",
    "step_start",
    "token_end",
    "request_end",
    "tick",
    "sample",
)
_LISTENING = ("observe", "level_applied", "step_end", "power")
# What a governor is told, if it has a parameter of that name.
_TOLD: dict[str, Callable[[Scenario], Any]] = {
    "max_slowdown": lambda scenario: scenario.max_slowdown,
    "max_prefill_slowdown": lambda scenario: scenario.budget("prefill"),
    "clocks": lambda scenario: scenario.device.ladders,
}


def is_own(name: str) -> bool:
    """Whether this names a user's governor, as `file.py:Name`."""
    return name.rpartition(":")[0].lower().endswith(".py")


def make_governor(factory: Factory, scenario: Scenario, options: Mapping[str, Any]) -> Policy:
    """Calls a user's class or function with the ladder, its options, and what it asks to know."""
    told = {key: _TOLD[key](scenario) for key in _asked(factory)}
    keywords = {**told, **options}
    _check_factory_call(getattr(factory, "__name__", "the governor"), factory, keywords)
    return factory(scenario.device.frequencies_hz, **keywords)


def check_governor(name: str, options: Mapping[str, Any]) -> None:
    """Runs the file and checks that `Name` takes these options, without calling it."""
    _open(name, options)


def load_governor(name: str, scenario: Scenario, options: Mapping[str, Any]) -> Policy:
    """Runs the file afresh, so that edits count and runs share no state, and calls `Name`."""
    script, factory = _open(name, options)
    with script:
        governor = make_governor(factory, scenario, options)
        calls = {call for call in _ANSWERING if hasattr(governor, call)}
    if type(governor) in (Controller, FixedClock, Oracle):
        return governor
    is_governor = calls >= {"kernel_start", "kernel_end"} or calls & {"step_start", "sample"}
    if isinstance(governor, type) or not is_governor:
        raise InputError(
            f"{name}: must give an object with step_start, with sample, or with "
            f"kernel_start and kernel_end, and gave {type(governor).__name__}"
        )
    # The simulator's own messages name a governor by its class.
    ladders = scenario.device.ladders
    return type(name, (_Guarded,), {})(governor, script, ladders)  # type: ignore[no-any-return]


def governor_options(name: str) -> dict[str, Any]:
    """The options of a user's `file.py:Name`, each with its default or None."""
    path, _, attribute = name.rpartition(":")
    factory = _Script(path).find(attribute)
    return _keywords(factory) | dict.fromkeys(_asked(factory))


def _asked(factory: Factory) -> list[str]:
    """What it asks to be told. A `clocks` with a default of its own means something else."""
    defaults = _keywords(factory)
    return [key for key in _TOLD if key in defaults and (key != "clocks" or defaults[key] is None)]


def _keywords(factory: Factory) -> dict[str, Any]:
    """The parameters after the ladder, each with its default or None."""
    try:
        _, *parameters = inspect.signature(factory).parameters.values()
    except ValueError:  # compiled, or it does not take even the ladder
        return {}
    return {
        each.name: None if each.default is each.empty else each.default
        for each in parameters
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    }


def _open(name: str, options: Mapping[str, Any]) -> tuple["_Script", Factory]:
    path, _, attribute = name.rpartition(":")
    script = _Script(path)
    factory = script.find(attribute)
    _check_factory_call(name, factory, {**dict.fromkeys(_asked(factory)), **options})
    return script, factory


def _check_factory_call(name: str, factory: Factory, keywords: Mapping[str, Any]) -> None:
    _check_call(name, factory, [()], keywords, ", ".join(["the ladder in Hz", *keywords]))


def _check_call(
    what: str,
    call: Callable[..., Any],
    arguments: Sequence[Any],
    options: Mapping[str, Any],
    given: str,
) -> None:
    try:
        inspect.signature(call).bind(*arguments, **options)
    except TypeError as error:
        raise InputError(f"{what} cannot be called with {given}: {error}") from None
    except ValueError:
        pass  # compiled, with no signature to check


@functools.cache
def _c_library() -> ctypes.CDLL:
    return ctypes.cdll.ucrtbase if sys.platform == "win32" else ctypes.CDLL(None)


def _flush() -> None:
    """Buffered output goes wherever descriptor 1 leads when it is flushed."""
    if sys.__stdout__:
        sys.__stdout__.flush()
    _c_library().fflush(None)


def _divert_output() -> int | None:
    """Sends even C's and child processes' output to standard error. Gives the old descriptor."""
    with suppress(OSError, ValueError):  # the program may have closed its streams
        _flush()
        original = os.dup(1)
        os.dup2(2, 1)
        return original
    return None


def _restore_output(original: int | None) -> None:
    if original is not None:
        with suppress(OSError, ValueError):
            _flush()
        os.dup2(original, 1)
        os.close(original)


class _Script:
    """A user's file. Inside `with`, it imports as a script would, and prints to standard error.

    Its neighbours are in `sys.modules` only meanwhile, so two folders may each have a `utils`.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self._file = Path(path).expanduser().resolve()
        self._folder = str(self._file.parent)
        self._modules = {_MODULE: ModuleType(_MODULE)}

    def find(self, attribute: str) -> Callable[..., Any]:
        source = read_text(Path(self.path).expanduser())
        names = vars(self._modules[_MODULE])
        names["__file__"] = str(self._file)
        with self:
            exec(compile(source, self._file, "exec", dont_inherit=True), names)
        if attribute not in names:
            own = [key for key, x in names.items() if getattr(x, "__module__", None) == _MODULE]
            raise InputError(f"{self.path}: {unknown('class or function', attribute, own)}")
        if not callable(names[attribute]):
            raise InputError(f"{self.path}: {attribute} must be a class or function")
        return names[attribute]  # type: ignore[no-any-return]

    def __enter__(self) -> None:
        sys.modules.update(self._modules)
        sys.path.insert(0, self._folder)
        self._saved = sys.stdout, sys.dont_write_bytecode, len(sys.modules)
        # Cached bytecode would miss an edit made within a second of the last.
        sys.stdout, sys.dont_write_bytecode = sys.stderr, True
        self._output = _divert_output()

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        _restore_output(self._output)
        sys.stdout, sys.dont_write_bytecode, module_count = self._saved
        if self._folder in sys.path:
            sys.path.remove(self._folder)
        if len(sys.modules) > module_count:
            self._adopt(sorted(list(sys.modules)[module_count:]))
        for name in self._modules:
            sys.modules.pop(name, None)
        if isinstance(error, Exception | SystemExit):
            raise InputError(self._describe(error)) from error

    def _adopt(self, imported: list[str]) -> None:
        for name in imported:
            module = sys.modules[name]
            places = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
            is_neighbour = any(
                place and Path(place).parent == self._file.parent for place in places
            )
            if name.partition(".")[0] in self._modules or ("." not in name and is_neighbour):
                self._modules[name] = module

    def _describe(self, error: BaseException) -> str:
        """The error, at the innermost line that the user wrote."""
        files = {str(self._file), *(vars(each).get("__file__") for each in self._modules.values())}
        places = [
            (frame.filename, frame.lineno)
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename in files or str(Path(frame.filename).parent) == self._folder
        ]
        cause = str(error)
        if isinstance(error, SyntaxError) and error.filename:
            places, cause = [(error.filename, error.lineno)], error.msg
        where = self.place(*places[-1]) if places else self.path
        return f"{where}: {type(error).__name__}: {cause}".removesuffix(": ")

    def place(self, file: str, line: int | None) -> str:
        return f"{self.path if file == str(self._file) else file}: line {line}"


class _Guarded:
    """Has just the calls that the user's governor has, and checks what they return."""

    def __init__(self, governor: object, script: _Script, ladders: Ladders) -> None:
        self._governor, self._script, self._ladders = governor, script, ladders
        for name in (*_ANSWERING, *_LISTENING):
            if hasattr(self, name) and (name != "power" or callable(self.power)):
                setattr(self, name, self._guard(name, getattr(self, name)))

    def __getattr__(self, name: str) -> Any:
        missing = object()
        with self._script:
            value = getattr(self._governor, name, missing)
        if value is missing:
            raise AttributeError(name)
        if name == "next_deadline_s" and not (value is None or hasattr(value, "__float__")):
            raise InputError(f"{self._script.path}: {name} must be seconds or None, not {value!r}")
        return value

    def _guard(self, name: str, call: Callable[..., Any]) -> Callable[..., Any]:
        code = getattr(call, "__code__", None)
        script = self._script
        where = script.place(code.co_filename, code.co_firstlineno) if code else script.path
        if not callable(call):
            raise InputError(f"{where}: {name} must be a method")

        # After a request, a governor of steps has its clocks sent to the top.
        is_ignored = name == "request_end" and hasattr(self, "step_start")
        is_heeded = name in _ANSWERING and not is_ignored

        @functools.wraps(call)
        def guarded(*arguments: object, **keywords: object) -> Any:
            try:
                with script:
                    answer = call(*arguments, **keywords)
            except InputError:
                given = ", ".join([f"{len(arguments)} values", *keywords])
                _check_call(f"{where}: {name}", call, arguments, keywords, given)
                raise
            if is_heeded and (fault := self._fault(answer)):
                raise InputError(f"{where}: {name} returned {answer!r}, {fault}")
            return answer

        return guarded

    def _fault(self, answer: object) -> str:
        """An answer is the main clock's level, or levels by name."""
        levels = answer if isinstance(answer, Mapping) else {next(iter(self._ladders)): answer}
        for clock, hz in levels.items():
            if clock not in self._ladders:
                return f"with an {unknown('clock', clock, self._ladders)}"
            if not (isinstance(hz, Real) and hz in self._ladders[clock]):
                which = f"whose {clock}" if levels is answer else "which"
                ladder = ", ".join(map(repr, self._ladders[clock]))
                return f"{which} is not one of the device's clocks in Hz: {ladder}"
        return ""
