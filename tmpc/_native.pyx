# cython: binding=False, auto_pickle=False
"""The binding of the C core."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc

from tmpc._core cimport *

from tmpc.errors import InfeasibleError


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
