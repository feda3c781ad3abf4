# cython: binding=False, auto_pickle=False
"""The binding of the C session. `session.py` is its public face."""

from cpython.exc cimport PyErr_SetInterrupt
from cpython.long cimport PyLong_AsUnsignedLongLongMask
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from tmpc.protocol import kernel_id


cdef extern from "plan.h" nogil:
    ctypedef struct tmpc_clock:
        void *context
        const char *(*set)(void *, int32_t) noexcept
        const char *(*get)(void *, int32_t *) noexcept
        const char *(*restore)(void *) noexcept

    ctypedef struct tmpc_counter:
        void *context
        const char *(*read)(void *, double *) noexcept

    ctypedef struct tmpc_thermometer:
        void *context
        const char *(*read)(void *, double *) noexcept

    ctypedef struct tmpc_power_sensor:
        void *context
        const char *(*read)(void *, double *) noexcept

    ctypedef struct tmpc_hardware:
        tmpc_clock clock
        tmpc_counter counter
        tmpc_thermometer thermometer

    ctypedef struct tmpc_session_options:
        tmpc_hardware hardware
        const char *source
        void (*warn)(void *, const char *) noexcept
        void *warn_context
        const tmpc_clock *further_clocks
        tmpc_power_sensor power_sensor

    ctypedef struct tmpc_session_stats:
        uint32_t size
        int32_t *levels
        uint64_t kernels, steps, tokens, switches
        double hook_s
        char *failure
        char *findings

    ctypedef struct tmpc_plan:
        pass

    ctypedef struct tmpc_session:
        pass

    enum:
        TMPC_MESSAGE_BYTES
        TMPC_MAX_CLOCKS
        TMPC_USUAL_TOKENS

    ctypedef enum tmpc_phase:
        TMPC_DECODE
        TMPC_PREFILL

    tmpc_plan *tmpc_plan_parse(const char *, size_t, char *)
    tmpc_session *tmpc_session_adopt_plan(tmpc_plan *, const char *, const tmpc_session_options *)
    void tmpc_session_stop(tmpc_session *)
    void tmpc_session_close(tmpc_session *)
    void tmpc_session_name(tmpc_session *, uint64_t, const char *)
    void tmpc_session_request_start(tmpc_session *)
    void tmpc_session_step_start_at(tmpc_session *, double, tmpc_phase, double, double, uint64_t)
    void tmpc_session_step_end_at(tmpc_session *, double, int32_t)
    void tmpc_session_kernel_start(tmpc_session *, uint64_t)
    void tmpc_session_kernel_end(tmpc_session *)
    void tmpc_session_kernel_submitted(tmpc_session *, uint64_t)
    void tmpc_session_observe(tmpc_session *, uint64_t, double, double)
    void tmpc_session_token_end(tmpc_session *)
    void tmpc_session_request_end(tmpc_session *)
    void tmpc_session_charge(tmpc_session *, double)
    void tmpc_session_fail(tmpc_session *, const char *)
    void tmpc_session_read_stats(tmpc_session *, tmpc_session_stats *)


cdef extern from "tmpc_ggml.h" nogil:
    ctypedef void *tmpc_ggml_text
    ctypedef void *tmpc_ggml_count
    ctypedef void *tmpc_ggml_callback

    ctypedef struct tmpc_ggml_hook:
        tmpc_ggml_callback callback
        void *context
        uint64_t cuts

    void tmpc_ggml_init(
        tmpc_ggml_hook *, tmpc_session *, tmpc_ggml_text, tmpc_ggml_text, tmpc_ggml_count
    )
    bint tmpc_ggml_eval(void *, bint, void *)
    void tmpc_ggml_graph_end(tmpc_ggml_hook *)


cdef Py_ssize_t MAX_NAMES = 1 << 16  # remembered, so that memory stays flat whatever they are


cdef bytes encoded(text):
    return str(text).encode(errors="replace")


cdef double number(value) noexcept:
    if value is None:
        return NAN
    try:
        return value
    except Exception:
        return NAN


cdef class Part:
    """A Python object behind one of the C interfaces. Its exceptions become messages."""

    cdef object target
    cdef str name
    cdef bytes message

    def __init__(self, name, target):
        self.name, self.target = name, target

    cdef const char *failed(self, error) noexcept:
        if isinstance(error, KeyboardInterrupt):
            PyErr_SetInterrupt()  # it was meant for the host
        self.message = encoded(f"the {self.name} failed: {error!r}")
        return self.message


cdef const char *set_clock(void *part, int32_t level) noexcept with gil:
    try:
        (<Part>part).target.set_level(level)
    except BaseException as error:
        return (<Part>part).failed(error)
    return NULL


cdef const char *get_clock(void *part, int32_t *level) noexcept with gil:
    try:
        level[0] = (<Part>part).target.level()
    except BaseException as error:
        return (<Part>part).failed(error)
    return NULL


cdef const char *restore_clock(void *part) noexcept with gil:
    try:
        (<Part>part).target.restore()
    except BaseException as error:
        return (<Part>part).failed(error)
    return NULL


cdef const char *read_sensor(void *part, double *value) noexcept with gil:
    try:
        value[0] = number((<Part>part).target())
    except BaseException as error:
        return (<Part>part).failed(error)
    return NULL


cdef void call_warn(void *warn, const char *message) noexcept with gil:
    (<object>warn)(message.decode("utf-8", "replace"))


cdef class NativeSession:
    cdef tmpc_session *session
    cdef list kept  # what the C side points to
    cdef dict ids

    def __cinit__(self):
        self.ids = {}

    def __dealloc__(self):
        with nogil:
            tmpc_session_close(self.session)

    def _open(self, bytes plan, source, dict clocks, counter, thermometer, power_sensor, warn):
        """`clocks` has the design's names in its order, each with a clock or None."""
        cdef tmpc_session_options options
        cdef tmpc_clock ports[TMPC_MAX_CLOCKS]
        cdef char error[TMPC_MESSAGE_BYTES]
        cdef bytes source_bytes = encoded(source)
        self.kept = [warn]
        memset(&options, 0, sizeof(options))
        memset(ports, 0, sizeof(ports))
        options.source = source_bytes
        options.warn, options.warn_context = call_warn, <void *>warn
        for index, (name, clock) in enumerate(clocks.items()):
            if clock is not None:
                ports[index].context = self.keep(f"{name} clock" if len(clocks) > 1 else "clock", clock)
                ports[index].set = set_clock
                ports[index].restore = restore_clock
                if clock.is_readable:
                    ports[index].get = get_clock
        options.hardware.clock, options.further_clocks = ports[0], &ports[1]
        if counter is not None:
            options.hardware.counter = tmpc_counter(self.keep("counter", counter), read_sensor)
        if thermometer is not None:
            options.hardware.thermometer = tmpc_thermometer(self.keep("thermometer", thermometer), read_sensor)
        if power_sensor is not None:
            options.power_sensor = tmpc_power_sensor(self.keep("power sensor", power_sensor), read_sensor)
        self.session = tmpc_session_adopt_plan(tmpc_plan_parse(plan, len(plan), error), error, &options)

    cdef void *keep(self, name, target) except NULL:
        part = Part(name, target)
        self.kept.append(part)
        return <void *>part

    def _stop(self):
        with nogil:
            tmpc_session_stop(self.session)

    def _stats(self):
        cdef tmpc_session_stats stats
        stats.size = sizeof(stats)
        tmpc_session_read_stats(self.session, &stats)
        failure = (<bytes>stats.failure).decode("utf-8", "replace") or None
        levels = [stats.levels[clock] for clock in range(TMPC_MAX_CLOCKS)]
        counts = stats.kernels, stats.tokens, stats.switches
        return *counts, stats.hook_s, failure, stats.steps, levels, <bytes>stats.findings

    cdef uint64_t identity(self, kernel) noexcept:
        if not isinstance(kernel, str):
            try:
                return PyLong_AsUnsignedLongLongMask(kernel)
            except Exception:
                kernel = str(kernel)
        known = self.ids.get(kernel)
        if known is None:
            if len(self.ids) >= MAX_NAMES:
                self.ids.clear()
            known = self.ids[kernel] = kernel_id(kernel)
            tmpc_session_name(self.session, known, encoded(kernel))
        return known

    def request_start(self):
        """Work begins, so a longer silence is allowed before the next token."""
        tmpc_session_request_start(self.session)

    def step_start(self, phase="decode", tokens=1, context=0, model=0, *, time_s=None):
        """A pass over the model starts: a "prefill" or a "decode". It ends any that is still open.

        It takes in `tokens` and attends to `context`; None is unknown. `model` is any name or id
        that recurs with the model. `time_s`, as `time.monotonic` counts, is for a late report.
        """
        if not isinstance(phase, str) or phase not in ("decode", "prefill"):
            return self.fail(f'phase: must be "prefill" or "decode", not {phase!r}')
        tmpc_session_step_start_at(
            self.session, number(time_s), TMPC_PREFILL if phase == "prefill" else TMPC_DECODE,
            number(tokens), number(context), self.identity(model),
        )

    def step_end(self, *, generated=None, time_s=None):
        """It ends, having given `generated` tokens.

        By default a decode gives as many as it took in, and a prompt's last chunk gives one.
        """
        cdef double count = number(generated)
        tmpc_session_step_end_at(
            self.session, number(time_s), <int32_t>count if 0 <= count < 1e9 else TMPC_USUAL_TOKENS
        )

    def kernel_start(self, kernel):
        """A kernel, given by name or id, truly starts now. It ends any that is still open."""
        tmpc_session_kernel_start(self.session, self.identity(kernel))

    def kernel_end(self):
        """It truly ends now."""
        tmpc_session_kernel_end(self.session)

    def kernel_submitted(self, kernel):
        """A kernel joins an asynchronous queue. Its true times must follow by `observe`."""
        tmpc_session_kernel_submitted(self.session, self.identity(kernel))

    def observe(self, kernel, start_s, end_s):
        """A submitted kernel's true times, as `time.monotonic` counts, late and in any order."""
        tmpc_session_observe(self.session, self.identity(kernel), number(start_s), number(end_s))

    def token_end(self):
        """A token is complete. Among steps it only counts one, unless `step_end` has by default."""
        tmpc_session_token_end(self.session)

    def request_end(self):
        """Generation is over; idle time follows."""
        tmpc_session_request_end(self.session)

    def charge(self, seconds):
        """Charges time that a hook cost outside the session to the slowdown budget."""
        tmpc_session_charge(self.session, number(seconds))

    def fail(self, message):
        """Ends governing as any failure does: the clocks are restored, with one warning."""
        tmpc_session_fail(self.session, encoded(message))


cdef class GgmlHook:
    """llama.cpp's `cb_eval` in C. Functions and pointers go in and out as addresses."""

    cdef tmpc_ggml_hook hook
    cdef NativeSession session  # kept alive

    def __init__(self, NativeSession session not None, size_t name, size_t operation, size_t rows,
                 size_t callback, size_t context):
        self.session = session
        tmpc_ggml_init(&self.hook, session.session, <tmpc_ggml_text>name,
                       <tmpc_ggml_text>operation, <tmpc_ggml_count>rows)
        self.hook.callback, self.hook.context = <tmpc_ggml_callback>callback, <void *>context

    @property
    def addresses(self):
        """For `cb_eval` and `cb_eval_user_data`."""
        return <size_t>&tmpc_ggml_eval, <size_t>&self.hook

    def graph_end(self):
        """Returns how many layers or nodes have ended a kernel since the last call."""
        tmpc_ggml_graph_end(&self.hook)
        cuts, self.hook.cuts = self.hook.cuts, 0
        return cuts
