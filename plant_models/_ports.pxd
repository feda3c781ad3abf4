from libc.stdint cimport uint64_t


cdef class Port:
    cpdef int kernel_start(self, uint64_t kernel_id, double time_s) except -1
    cpdef int kernel_end(self, double time_s, double instructions, double temperature_c) except -1
    cpdef int token_end(self, double time_s, double temperature_c) except -1
    cpdef int request_end(self, double time_s) except -1
    cpdef int tick(self, double time_s) except -1
    cpdef int sample(
        self, double time_s, double utilisation, double power_w, double temperature_c
    ) except -1
    cpdef int observe(
        self, uint64_t kernel_id, double start_s, double end_s, double instructions
    ) except -1
    cpdef int level_applied(self, double time_s, int level) except -1
    cpdef double next_deadline_s(self) except? -1
    cpdef int check_interrupt(self) except -1
    cdef object governor
    cdef tuple frequencies_hz
    cdef dict levels
    cdef bint token_end_senses
    cdef int level_of(self, hz, str call) except -1
