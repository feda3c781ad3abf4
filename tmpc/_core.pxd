from libc.stdint cimport int32_t, uint32_t, uint64_t


cdef extern from "tmpc.h":
    ctypedef enum tmpc_status:
        TMPC_OK
        TMPC_INFEASIBLE
        TMPC_BAD_READING
        TMPC_BAD_CONFIG

    ctypedef struct tmpc_piece:
        double start, slope, offset

    ctypedef struct tmpc_scalar_law:
        uint32_t size, piece_count
        const tmpc_piece *pieces
        double gain, tube_lower, tube_upper, nominal_lower, nominal_upper
        double state_setpoint, input_setpoint

    tmpc_status tmpc_scalar_control(const tmpc_scalar_law *law, double state, double *input)
