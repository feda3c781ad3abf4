# cython: binding=False, auto_pickle=False
"""The binding of native/proof.h, through which simulated boards and tests drive it."""

from libc.stdint cimport uint64_t

import json


cdef extern from "proof.h" nogil:
    ctypedef struct tmpc_proof:
        pass

    ctypedef enum tmpc_phase:
        TMPC_DECODE, TMPC_PREFILL

    enum:
        TMPC_PROOF_JSON_BYTES, TMPC_PROOF_BYTES

    void tmpc_proof_init(tmpc_proof *, uint64_t)
    void tmpc_proof_set_budget(tmpc_proof *, double, double)
    void tmpc_proof_request_start(tmpc_proof *, double)
    void tmpc_proof_request_end(tmpc_proof *, double)
    void tmpc_proof_step_start(tmpc_proof *, double)
    void tmpc_proof_step(tmpc_proof *, double, uint64_t, tmpc_phase, double, double)
    void tmpc_proof_power(tmpc_proof *, double, double)
    void tmpc_proof_tick(tmpc_proof *, double)
    bint tmpc_proof_is_stock(const tmpc_proof *)
    bint tmpc_proof_wants_power(const tmpc_proof *)
    int tmpc_proof_json(const tmpc_proof *, char *, size_t)
    size_t tmpc_proof_save(const tmpc_proof *, void *, size_t)
    const char *tmpc_proof_load(tmpc_proof *, const void *, size_t)


cdef class Proof:
    cdef tmpc_proof proof

    def __cinit__(self, uint64_t seed):
        tmpc_proof_init(&self.proof, seed)

    def set_budget(self, double max_slowdown, double max_prefill_slowdown):
        tmpc_proof_set_budget(&self.proof, max_slowdown, max_prefill_slowdown)

    def request_start(self, double time_s):
        tmpc_proof_request_start(&self.proof, time_s)

    def request_end(self, double time_s):
        tmpc_proof_request_end(&self.proof, time_s)

    def step_start(self, double time_s):
        tmpc_proof_step_start(&self.proof, time_s)

    def step(self, double time_s, str phase, double tokens, double context, uint64_t model):
        cdef tmpc_phase code = TMPC_PREFILL if phase == "prefill" else TMPC_DECODE
        tmpc_proof_step(&self.proof, time_s, model, code, tokens, context)

    def power(self, double time_s, double watts):
        tmpc_proof_power(&self.proof, time_s, watts)

    def tick(self, double now_s):
        tmpc_proof_tick(&self.proof, now_s)

    @property
    def is_stock(self):
        return tmpc_proof_is_stock(&self.proof)

    @property
    def wants_power(self):
        return tmpc_proof_wants_power(&self.proof)

    def report(self):
        cdef char text[TMPC_PROOF_JSON_BYTES]
        tmpc_proof_json(&self.proof, text, sizeof(text))
        return json.loads(b"{" + <bytes>text + b"}")

    def save(self):
        cdef char saved[TMPC_PROOF_BYTES]
        return saved[:tmpc_proof_save(&self.proof, saved, sizeof(saved))]

    def load(self, bytes saved not None):
        cdef const char *refusal = tmpc_proof_load(&self.proof, <const char *>saved, len(saved))
        if refusal:
            raise ValueError(refusal.decode())
