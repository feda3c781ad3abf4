# cython: binding=False, auto_pickle=False
"""How the simulator calls a governor: levels are indices, and a missing value is NaN."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN, isnan

from tmpc._native cimport Controller

import inspect

from tmpc.errors import InputError


cdef object reading(double value):
    return None if isnan(value) else value


cdef bint takes_temperature(call) except -1:
    try:
        return "temperature_c" in inspect.signature(call).parameters
    except (TypeError, ValueError):  # no such call, or a compiled one
        return isinstance(getattr(call, "__self__", None), Controller)


cdef class Port:
    """Calls any governor through the Python protocol."""

    def __init__(self, governor, tuple frequencies_hz):
        self.governor = governor
        self.frequencies_hz = frequencies_hz
        self.levels = {hz: level for level, hz in enumerate(frequencies_hz)}
        self.token_end_senses = takes_temperature(getattr(governor, "token_end", None))

    cdef int level_of(self, hz, str call) except -1:
        try:
            return self.levels[hz]
        except (KeyError, TypeError):
            raise InputError(
                f"{type(self.governor).__name__}.{call} returned {hz!r}, which is not one of the "
                f"device's clocks in Hz: {', '.join(map(repr, self.frequencies_hz))}"
            ) from None

    cpdef int kernel_start(self, uint64_t kernel_id, double time_s) except -1:
        return self.level_of(self.governor.kernel_start(kernel_id, time_s), "kernel_start")

    cpdef int kernel_end(self, double time_s, double instructions, double temperature_c) except -1:
        hz = self.governor.kernel_end(time_s, reading(instructions), reading(temperature_c))
        return self.level_of(hz, "kernel_end")

    cpdef int token_end(self, double time_s, double temperature_c) except -1:
        if self.token_end_senses and not isnan(temperature_c):
            hz = self.governor.token_end(time_s, temperature_c)
        else:
            hz = self.governor.token_end(time_s)
        return self.level_of(hz, "token_end")

    cpdef int request_end(self, double time_s) except -1:
        return self.level_of(self.governor.request_end(time_s), "request_end")

    cpdef int tick(self, double time_s) except -1:
        return self.level_of(self.governor.tick(time_s), "tick")

    cpdef int sample(
        self, double time_s, double utilisation, double power_w, double temperature_c
    ) except -1:
        hz = self.governor.sample(time_s, utilisation, power_w, temperature_c)
        return self.level_of(hz, "sample")

    cpdef int observe(
        self, uint64_t kernel_id, double start_s, double end_s, double instructions
    ) except -1:
        self.governor.observe(kernel_id, start_s, end_s, reading(instructions))
        return 0

    cpdef int level_applied(self, double time_s, int level) except -1:
        self.governor.level_applied(time_s, self.frequencies_hz[level])
        return 0

    cpdef double next_deadline_s(self) except? -1:
        deadline_s = getattr(self.governor, "next_deadline_s", None)
        return NAN if deadline_s is None else deadline_s

    cpdef int check_interrupt(self) except -1:
        """Lets Ctrl-C stop a run that never enters the interpreter."""
        return PyErr_CheckSignals()


cdef class NativePort(Port):
    """Calls the C controller directly. Its ladder must be the device's."""

    cdef Controller controller

    def __init__(self, Controller controller not None, tuple frequencies_hz):
        super().__init__(controller, frequencies_hz)
        self.controller = controller

    cpdef int kernel_start(self, uint64_t kernel_id, double time_s) except -1:
        return self.controller.c_kernel_start(kernel_id, time_s)

    cpdef int kernel_end(self, double time_s, double instructions, double temperature_c) except -1:
        return self.controller.c_kernel_end(time_s, instructions, temperature_c)

    cpdef int token_end(self, double time_s, double temperature_c) except -1:
        return self.controller.c_token_end(time_s, temperature_c)

    cpdef int request_end(self, double time_s) except -1:
        return self.controller.c_request_end(time_s)

    cpdef int tick(self, double time_s) except -1:
        return self.controller.c_tick(time_s)

    cpdef int observe(
        self, uint64_t kernel_id, double start_s, double end_s, double instructions
    ) except -1:
        self.controller.c_observe(kernel_id, start_s, end_s, instructions)
        return 0

    cpdef int level_applied(self, double time_s, int level) except -1:
        self.controller.c_level_applied(time_s, level)
        return 0

    cpdef double next_deadline_s(self) except? -1:
        return self.controller.c_next_deadline_s()
