from libc.stdint cimport uint64_t


cdef class Controller:
    cdef void *state
    cdef readonly tuple frequencies_hz
    cdef readonly object design

    # For compiled callers: levels are indices, and a missing reading or deadline is NaN.
    cdef int c_kernel_start(self, uint64_t kernel_id, double time_s) noexcept
    cdef int c_kernel_end(self, double time_s, double instructions, double temperature_c) noexcept
    cdef int c_token_end(self, double time_s, double temperature_c=*) noexcept
    cdef int c_request_end(self, double time_s) noexcept
    cdef int c_tick(self, double time_s) noexcept
    cdef void c_observe(
        self, uint64_t kernel_id, double start_s, double end_s, double instructions
    ) noexcept
    cdef void c_level_applied(self, double time_s, int level) noexcept
    cdef double c_next_deadline_s(self) noexcept
