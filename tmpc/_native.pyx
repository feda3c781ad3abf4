# cython: binding=False, auto_pickle=False
"""The binding of the C core."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.long cimport PyLong_AsUnsignedLongLongMask, PyLong_CheckExact
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport NAN, fabs, isnan

from tmpc._core cimport *

from tmpc import protocol
from tmpc.errors import DesignError, InfeasibleError
from tmpc.explanation import LIMITS, Explanation, KernelExplanation, PhaseExplanation
from tmpc.options import KINDS, LAWS, kind_of


cdef int fill_law(tmpc_scalar_law *out, law) except -1:
    """Copies a `ScalarLaw`. The caller frees `out.pieces` with PyMem_Free, even after an error."""
    cdef size_t count = len(law.pieces)
    out.piece_count = 0
    PyMem_Free(<void *>out.pieces)
    cdef tmpc_piece *pieces = <tmpc_piece *>PyMem_Malloc(count * sizeof(tmpc_piece))
    out.pieces = pieces
    if pieces == NULL:
        raise MemoryError
    for i in range(count):
        pieces[i].start, pieces[i].slope, pieces[i].offset = law.pieces[i]
    out.size = sizeof(tmpc_scalar_law)
    out.gain = law.gain
    out.tube_lower, out.tube_upper = law.tube_lower, law.tube_upper
    out.nominal_lower, out.nominal_upper = law.nominal_lower, law.nominal_upper
    out.state_setpoint, out.input_setpoint = law.state_setpoint, law.input_setpoint
    out.piece_count = count
    return 0


cdef class ScalarSolver:
    """Evaluates a `ScalarLaw` in C."""

    cdef tmpc_scalar_law c_law
    cdef readonly object law

    def __init__(self, law):
        fill_law(&self.c_law, law)
        self.law = law

    def __dealloc__(self):
        PyMem_Free(<void *>self.c_law.pieces)

    def control(self, double x):
        """The input to apply at state `x`. Raises `InfeasibleError` when there is no plan."""
        cdef double u = 0.0
        if self.c_law.piece_count == 0:
            raise RuntimeError("the solver was never given a law")
        cdef tmpc_status status = tmpc_scalar_control(&self.c_law, x, &u)
        if status == TMPC_OK:
            return u
        if status == TMPC_INFEASIBLE:
            raise InfeasibleError(f"no plan from x = {x} keeps the constraints")
        raise ValueError(f"x must be finite, not {x}")


cdef inline double reading(value) noexcept:
    """A number, or NaN for anything that is not one."""
    if PyFloat_CheckExact(value):
        return PyFloat_AS_DOUBLE(value)
    return NAN if value is None else converted(value)


cdef double converted(value) noexcept:
    """Apart, so that the usual readings pay nothing for the handler."""
    try:
        return value
    except Exception:
        return NAN


cdef inline uint64_t identity(kernel_id) noexcept:
    """The low 64 bits of an integer; anything else stands for its text."""
    if PyLong_CheckExact(kernel_id):
        return PyLong_AsUnsignedLongLongMask(kernel_id)
    return other_identity(kernel_id)


cdef uint64_t other_identity(kernel_id) noexcept:
    try:
        return PyLong_AsUnsignedLongLongMask(kernel_id)
    except Exception:
        return protocol.kernel_id(str(kernel_id))


@cython.boundscheck(False)
@cython.wraparound(False)
cdef class Controller:
    """A governor that runs in the C core. Get one from `Design.controller()`.

    It only returns levels that it was given, and no call raises on a bad reading. Use it from one
    thread at a time.
    """

    def __cinit__(self, design):
        cdef double frequencies_hz[TMPC_MAX_CLOCKS][TMPC_MAX_LEVELS]
        cdef double powers[TMPC_MAX_CLOCKS][TMPC_MAX_LEVELS]
        cdef tmpc_further_clock clocks[TMPC_MAX_CLOCKS]
        cdef tmpc_config config
        cdef ScalarSolver mpc = ScalarSolver(design.config.mpc)
        source = design.config
        self.design = design
        self.named = design.options.clocks is not None
        self.names, self.ladders = zip(*design.clocks.items())
        self.frequencies_hz = self.ladders[0]
        for index, clock in enumerate(source.clocks[:TMPC_MAX_CLOCKS]):
            for level, hz in enumerate(clock.frequencies_hz[:TMPC_MAX_LEVELS]):
                frequencies_hz[index][level], powers[index][level] = hz, clock.powers[level]
            clocks[index].kind = KINDS.index(kind_of(clock.name))
            clocks[index].level_count = len(clock.frequencies_hz)
            clocks[index].frequencies_hz = frequencies_hz[index]
            clocks[index].powers = powers[index]
            clocks[index].switch_latency_s = reading(clock.switch_latency_s)
        config.kind, config.level_count = clocks[0].kind, clocks[0].level_count
        config.further_clock_count, config.further_clocks = len(source.clocks) - 1, &clocks[1]
        config.size = sizeof(tmpc_config)
        config.abi_version = TMPC_ABI_VERSION
        config.law = LAWS.index(source.law)
        config.frequencies_hz = frequencies_hz[0]
        config.powers = powers[0]
        config.mpc = &mpc.c_law
        config.stall_power_ratio = source.stall_power_ratio
        config.temperature_limit_c = reading(source.temperature_limit_c)
        config.heating_c_per_s = reading(source.heating_c_per_s)
        config.sweet_spot = reading(source.sweet_spot)
        config.jump_limit = reading(source.jump_limit)
        config.max_slowdown = source.max_slowdown
        config.prefill_differs = source.max_prefill_slowdown is not None
        config.max_prefill_slowdown = reading(source.max_prefill_slowdown)
        config.max_token_s = reading(source.max_token_s)
        config.switch_latency_s = reading(source.switch_latency_s)
        config.hook_cost_s = source.hook_cost_s
        config.base_power = source.base_power
        config.kernel_capacity = source.kernel_capacity

        cdef size_t size = tmpc_controller_size(&config)
        if size == 0:
            raise DesignError("the C core refused this design")
        self.state = PyMem_Malloc(size)
        if self.state == NULL:
            raise MemoryError
        tmpc_init(core(self), size, &config)

    def __dealloc__(self):
        PyMem_Free(self.state)

    @property
    def clocks(self):
        """Each clock's ladder, by name."""
        return dict(zip(self.names, self.ladders))

    def step_start(self, time_s, phase="decode", tokens=1, context=0, model=0):
        """A pass over the model starts. Returns the level for each clock, by name.

        `phase` is "prefill" or "decode". The pass takes in `tokens` and attends to `context`.
        `model` is any id that recurs with the model.
        """
        cdef int32_t levels[TMPC_MAX_CLOCKS]
        cdef bint prefill = isinstance(phase, str) and phase == "prefill"
        self.c_step_start(
            reading(time_s), prefill, reading(tokens), reading(context), identity(model), levels
        )
        return self.setting(levels)

    def step_end(self, time_s, temperature_c=None):
        """The pass is complete."""
        self.c_step_end(reading(time_s), reading(temperature_c))

    def power(self, time_s, watts):
        """A reading of the whole device's power, which may lag. Idle time's are useful too."""
        self.c_power(reading(time_s), reading(watts))

    def temperature(self, time_s, temperature_c):
        """A reading between the other calls, as while idle."""
        tmpc_temperature(core(self), reading(time_s), reading(temperature_c))

    def kernel_start(self, kernel_id, time_s):
        """The level for this kernel."""
        return self.frequencies_hz[self.c_kernel_start(identity(kernel_id), reading(time_s))]

    def kernel_end(self, time_s, instructions=None, temperature_c=None):
        """The level for the stall after it."""
        return self.frequencies_hz[
            self.c_kernel_end(reading(time_s), reading(instructions), reading(temperature_c))
        ]

    def token_end(self, time_s, temperature_c=None):
        """A token is complete. A caller with no kernel hook passes the temperature here."""
        return self.frequencies_hz[self.c_token_end(reading(time_s), reading(temperature_c))]

    def request_end(self, time_s):
        """Generation is over; idle time follows. With `clocks`, returns a level for each."""
        cdef int32_t levels[TMPC_MAX_CLOCKS]
        cdef int level = self.c_request_end(reading(time_s))
        if not self.named:
            return self.frequencies_hz[level]
        tmpc_levels(core(self), levels)
        return self.setting(levels)

    def tick(self, time_s):
        """Due at `next_deadline_s`."""
        return self.frequencies_hz[self.c_tick(reading(time_s))]

    @property
    def next_deadline_s(self):
        """When `tick` is next due, or None."""
        cdef double deadline_s = self.c_next_deadline_s()
        return None if isnan(deadline_s) else deadline_s

    def observe(self, kernel_id, start_s, end_s, instructions=None):
        """A kernel's true times on the device, which may come late and out of order."""
        self.c_observe(identity(kernel_id), reading(start_s), reading(end_s), reading(instructions))

    def level_applied(self, time_s, hz, clock=None):
        """What the hardware really did with the named clock; by default "gpu", or else the first.

        A frequency off the ladder counts as the nearest level, and an unknown name is ignored.
        """
        cdef double applied_hz = reading(hz)
        cdef int index = 0, level = 0
        name = "gpu" if clock is None else clock
        if name in self.names:
            index = self.names.index(name)
        elif clock is not None:
            return
        cdef tuple ladder = self.ladders[index]
        if not 0.0 < applied_hz < 10.0 * <double>ladder[len(ladder) - 1]:
            return
        while level + 1 < len(ladder) and (
            fabs(<double>ladder[level + 1] - applied_hz) < fabs(<double>ladder[level] - applied_hz)
        ):
            level += 1
        self.c_clock_applied(reading(time_s), index, level)

    def charge(self, seconds):
        """Takes time that governing itself has just cost out of the slowdown budget."""
        tmpc_charge(core(self), reading(seconds))

    def learned(self):
        """What it has learned, as bytes for `Design.controller(learned=...)`."""
        cdef size_t size = tmpc_save_learned(core(self), NULL, 0)
        saved = PyBytes_FromStringAndSize(NULL, size)
        tmpc_save_learned(core(self), PyBytes_AS_STRING(saved), size)
        return saved

    def _load(self, learned):
        """Returns None, or why the bytes were dropped."""
        if not isinstance(learned, (bytes, bytearray, memoryview)):
            return f"it is a {type(learned).__name__}, not bytes"
        cdef bytes data = bytes(learned)
        cdef const char *why = tmpc_load_learned(core(self), <const char *>data, len(data))
        return None if why == NULL else why.decode()

    def _tune(self, str name, double value):
        """Changes one of core/tuning.h's constants, and starts afresh."""
        if not tmpc_tune(core(self), name.encode(), value):
            raise DesignError(f"{name}: is not one of the constants in tmpc/core/tuning.h")

    def explain(self):
        """What the "tmpc" law has learned and what limits it now, as an `Explanation`."""
        cdef tmpc_summary summary
        cdef tmpc_kernel_summary kernel
        cdef tmpc_phase_summary phase
        summary.size, kernel.size, phase.size = sizeof(summary), sizeof(kernel), sizeof(phase)
        if tmpc_explain(core(self), &summary) != TMPC_OK:
            raise DesignError("explain: only law='tmpc' learns anything to explain")
        rungs = range(summary.rung_count)
        kernels = []
        for index in range(summary.kernel_count):
            tmpc_explain_kernel(core(self), index, &kernel)
            kernels.append(
                KernelExplanation(
                    kernel_id=kernel.kernel_id,
                    launches=kernel.launches,
                    level_hz=self.frequencies_hz[kernel.level],
                    times_s=tuple([kernel.time_s[rung] for rung in rungs]),
                    doubts_s=tuple([kernel.doubt_s[rung] for rung in rungs]),
                    gap_s=kernel.gap_s,
                )
            )
        phases = []
        for index in range(2 * summary.model_count):
            prefill = index % 2 == 0
            tmpc_explain_phase(core(self), index // 2, <tmpc_phase><int>prefill, &phase)
            if phase.steps and (prefill or not summary.by_kernels):
                phases.append(
                    PhaseExplanation(
                        model=phase.model,
                        phase="prefill" if prefill else "decode",
                        steps=phase.steps,
                        limit=LIMITS[phase.limit],
                        budget=phase.budget,
                        allowance=phase.allowance,
                        debt_s=phase.debt_s,
                        faster_hz=self.setting(phase.faster_levels),
                        slower_hz=self.setting(phase.slower_levels),
                        slower_share=phase.slower_share,
                        probe_share=phase.probe_share,
                        slowdown=phase.slowdown,
                        slowdown_doubt=phase.slowdown_doubt,
                        saving=phase.saving,
                    )
                )
        return Explanation(
            limit=LIMITS[summary.limit],
            debt_s=summary.debt_s,
            allowance=summary.allowance,
            switch_latency_s=summary.switch_latency_s,
            latency_measured=bool(summary.latency_measured),
            power_cap=summary.power_cap if summary.power_cap < 1.0 else None,
            levels_hz=tuple([self.frequencies_hz[summary.levels[rung]] for rung in rungs]),
            kernels=tuple(kernels),
            phases=tuple(phases),
            sensor_lag_s=None if isnan(summary.sensor_lag_s) else summary.sensor_lag_s,
        )

    cdef dict setting(self, const int32_t *levels):
        cdef Py_ssize_t i
        return {self.names[i]: (<tuple>self.ladders[i])[levels[i]] for i in range(len(self.names))}

    cdef void c_step_start(
        self, double time_s, int phase, double tokens, double context, uint64_t model,
        int32_t *levels
    ) noexcept:
        tmpc_step_start(core(self), time_s, <tmpc_phase>phase, tokens, context, model, levels)

    cdef void c_step_end(self, double time_s, double temperature_c) noexcept:
        tmpc_step_end(core(self), time_s, temperature_c)

    cdef void c_power(self, double time_s, double watts) noexcept:
        tmpc_power(core(self), time_s, watts)

    cdef int c_kernel_start(self, uint64_t kernel_id, double time_s) noexcept:
        cdef int32_t level
        tmpc_kernel_start(core(self), kernel_id, time_s, &level)
        return level

    cdef int c_kernel_end(self, double time_s, double instructions, double temperature_c) noexcept:
        cdef int32_t level
        tmpc_kernel_end(core(self), time_s, instructions, temperature_c, &level)
        return level

    cdef int c_token_end(self, double time_s, double temperature_c=NAN) noexcept:
        cdef int32_t level
        tmpc_token_end(core(self), time_s, temperature_c, &level)
        return level

    cdef int c_request_end(self, double time_s) noexcept:
        cdef int32_t level
        tmpc_request_end(core(self), time_s, &level)
        return level

    cdef int c_tick(self, double time_s) noexcept:
        cdef int32_t level
        tmpc_tick(core(self), time_s, &level)
        return level

    cdef void c_observe(
        self, uint64_t kernel_id, double start_s, double end_s, double instructions
    ) noexcept:
        tmpc_observe(core(self), kernel_id, start_s, end_s, instructions)

    cdef void c_clock_applied(self, double time_s, int clock, int level) noexcept:
        tmpc_clock_applied(core(self), time_s, clock, level)

    cdef double c_next_deadline_s(self) noexcept:
        return tmpc_next_deadline_s(core(self))


cdef inline tmpc_controller *core(Controller controller) noexcept:
    return <tmpc_controller *>controller.state
