/* Gives the estimator sound traffic mixed with nonsense, for the sanitizers. It prints the JSON. */
#include <stdio.h>

#include "numeric.h"
#include "proof.h"

static uint64_t seed = 1;

static double sometimes_odd(double sound)
{
    const double odd[] = {NAN, INFINITY, -INFINITY, -1.0, 0.0, 1e-300, 1e9};
    size_t index = (size_t)(3000 * random_uniform(&seed));
    return index < sizeof odd / sizeof *odd ? odd[index] : sound;
}

int main(void)
{
    static tmpc_proof p;
    static char saved[TMPC_PROOF_BYTES], text[TMPC_PROOF_JSON_BYTES];
    tmpc_proof_init(&p, 0);
    double now_s = 0.0;
    for (int request = 0; request < 3000; request++) {
        uint64_t model = (uint64_t)(20 * pow(random_uniform(&seed), 20));
        if (request < 1000 && request % 100 == 0) tmpc_proof_set_budget(&p, request % 700, NAN);
        tmpc_proof_request_start(&p, now_s);
        double watts = tmpc_proof_is_stock(&p) ? 10.0 : 8.0;
        for (int step = 0; step < 10; step++) {
            tmpc_proof_power(&p, now_s += 0.5, sometimes_odd(watts));
            tmpc_proof_step(&p, fmin(sometimes_odd(now_s), now_s), model, step == 0,
                            sometimes_odd(1.0), sometimes_odd(step));
        }
        for (int twice = 0; twice < 2; twice++) tmpc_proof_request_end(&p, now_s);
        for (int rest = 0; rest < 6; rest++) tmpc_proof_power(&p, ++now_s, sometimes_odd(3.0));
        if (tmpc_proof_load(&p, saved, tmpc_proof_save(&p, saved, sizeof saved))) return 1;
    }
    if (tmpc_proof_json(&p, text, sizeof text) >= (int)sizeof text) return 1;
    printf("{%s}\n", text);
    return 0;
}
