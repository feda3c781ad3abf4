/* What the parts of the core share. The reasons behind each rule are in its twin, tmpc/twin/. */
#ifndef TMPC_INTERNAL_H
#define TMPC_INTERNAL_H

#include <math.h>
#include <stdbool.h>

#include "tmpc.h"

/* As Python's min and max, and inlined, which fmin and fmax are not. */
static inline double lesser(double a, double b) { return b < a ? b : a; }
static inline double greater(double a, double b) { return b > a ? b : a; }
static inline double clip(double x, double lower, double upper)
{
    return lesser(greater(x, lower), upper);
}

/* The design, copied so that the controller holds no pointer. */
typedef struct {
    tmpc_config config; /* its pointers are null */
    int top;
    double frequencies_hz[TMPC_MAX_LEVELS], powers[TMPC_MAX_LEVELS];
    tmpc_scalar_law mpc;
    tmpc_piece pieces[TMPC_MAX_PIECES];
} design;

static inline tmpc_status design_control(const design *d, double state, double *input)
{
    tmpc_scalar_law law = d->mpc;
    law.pieces = d->pieces;
    return tmpc_scalar_control(&law, state, input);
}

/* thermal.c: a temperature limit as a cap on mean power */
#define THERMAL_HISTORY 3
typedef struct {
    double cap;   /* infinite until a temperature is read */
    bool binding; /* set by the law */
    double trailing_c, sustained_power, heating_c_per_s;
    double window_s, window_energy, window_sum_c;
    int window_readings, windows;
    double past_c[THERMAL_HISTORY], past_s[THERMAL_HISTORY];
} thermal;

void tmpc_thermal_init(thermal *t, const design *d);
bool tmpc_thermal_read(thermal *t, const design *d, double now_s, double temperature_c);

/* turboinfer.c: the paper's law */
typedef struct {
    double log_hz[TMPC_MAX_LEVELS];
    int kernel_level, cap_level, ran_level, applied_level;
    bool counted, tracking;
} turboinfer;

void tmpc_turboinfer_init(turboinfer *law, const design *d);
void tmpc_turboinfer_cap(turboinfer *law, const design *d, thermal *t);
bool tmpc_turboinfer_track(turboinfer *law, const design *d, double instructions,
                           double duration_s);

#endif
