/* The default law's tuned constants, with their defaults. Others stand beside their use: the means
 * of the priors, the weights of running means, the latency tests' thresholds, and what counts as a
 * glitch or as idle time.
 *
 * experiments/study tries other values by name. They were tuned on seeds below 100,000. */
#ifndef TMPC_TUNING_H
#define TMPC_TUNING_H

/* clang-format off */
#define TUNING(X) \
    /* The budget. Its unit is the budget of one interval. */ \
    X(intervals, 60.0)         /* an interval is the work so far, over this */ \
    X(interval_s, 4.0)         /* but no longer than this */ \
    X(overdraft, 1.1)          /* the MPC's bound on the debt; its set point is about 3 lower */ \
    X(most_credit, 32.0) \
    X(most_spending, 0.4)      /* beyond the budget, as a share of it, however large the credit */ \
    X(decode_margin, 2.3)      /* standard deviations of the credit, held in reserve */ \
    X(prefill_margin, 1.8) \
    X(unproven_margin, 1.6)    /* times those, while the latency is in doubt */ \
    /* The time model. Spreads and residuals are standard deviations of the prior. */ \
    X(shape_spread, 0.6)       /* of the logarithm of each physical term */ \
    X(rung_residual, 0.003)    /* each rung's own, as a share of the time */ \
    X(ladder_residual, 0.01)   /* the random walk's, by half of the top clock */ \
    X(slope_residual, 0.1)     /* against 1 / x, in decoding */ \
    X(prefill_slope_residual, 0.05) \
    X(size_spread, 0.3)        /* of the log time against the tokens and the context */ \
    X(batch_spread, 0.1)       /* of what that leaves, for a change in the log of the batch */ \
    X(load_time_s, 5.0)        /* the longest for which load is remembered */ \
    X(load_time_rate, 0.1)     /* of learning that it is briefer, for each step */ \
    X(time_memory_s, 20000.0)  /* of work, over which doubt returns to the prior's */ \
    X(credit_memory_s, 70.0)   /* of work, over which credit may still be revised */ \
    X(blame, 0.5)              /* of a surprise, that the model may take on itself */ \
    X(iterations, 2.0)         /* of each early update */ \
    /* The power model, in shares of the device's power at the top */ \
    X(power_spread, 0.23)      /* of a clock's terms, against its share of the power */ \
    X(base_spread, 0.2) \
    X(resting_spread, 0.1) \
    X(lingering_spread, 0.3)   /* of what idle time draws at first */ \
    X(lingering_s, 0.1) \
    X(activity_spread, 0.12)   /* of how hard one phase of one model drives the processor */ \
    X(fullness_spread, 0.22)   /* of how much harder a long prompt does */ \
    X(pace_spread, 0.15)       /* of the energy that a step costs at any setting */ \
    X(power_residual, 0.003) \
    X(power_memory_s, 10000.0) \
    X(warm_up_s, 5.0)          /* of work, to find the size and the lag of the readings */ \
    X(lag_spread, 0.6)         /* in places of the bank of lags */ \
    X(lag_doubt, 1.0)          /* the same, for the noise of a reading that is settling */ \
    /* All the filters */ \
    X(surprise, 3.0)           /* standard deviations, beyond which an error is no noise */ \
    X(prefill_surprise, 2.5) \
    X(settled_share, 0.14)     /* a step that spent more at another setting teaches nothing */ \
    X(noise_rate, 0.01)        /* of learning the noise, for each sample */ \
    /* Exploring, probing and mixing */ \
    X(time_exploration, 0.55)  /* standard deviations from the estimate to a guess */ \
    X(first_exploration, 3.0)  /* the same, while budget is left over and a clock is untried */ \
    X(least_trials, 4.0)       /* of lowering a clock, before it counts as tried */ \
    X(power_exploration, 0.6) \
    X(reach, 0.65)             /* a clock goes down to this share of the lowest that it has tried */ \
    X(power_guess_s, 0.3)      /* for which a guess is kept, beyond two of the sensor's lags */ \
    X(top_spacing, 5.0)        /* the top is shown to the sensor as its readings multiply by this */ \
    X(plan_steps, 32.0)        /* the most that one mixture serves */ \
    X(probing_per_doubt, 0.35) /* the share of steps at the top, were the doubt the whole budget */ \
    X(early_probing, 3.0)      /* the same for the square of the doubt, in decoding */ \
    X(least_probing, 0.03) \
    X(most_probing, 0.25) \
    X(spare_relief, 2.0)       /* budget that is left over counts this much again against doubt */ \
    X(thrift, 1.5)             /* probing falls as this power of the energy that is left */ \
    X(slack, 1.0)              /* budgets that the faster setting may overspend by */ \
    X(hold_latencies, 5.0)     /* for which a setting is held */ \
    X(switch_back_cost, 1.5)   /* top-level energies, for the time that a prefill costs the reply */ \
    /* Latencies that nothing reports */ \
    X(unknown_latency_s, 0.012) \
    X(least_latency_s, 0.002) \
    X(longest_latency_s, 0.12) \
    /* Heat */ \
    X(look_ahead_s, 0.8)       /* well over a sensor's lag, so that the loop stays stable */ \
    X(sustain_s, 3.0)          /* over which the power that holds the temperature is found */ \
    X(heat_margin_c, 0.25) \
    X(rise_margin, 0.6)        /* of the recent rise, added to that margin */ \
    X(least_heating_c_per_s, 3.5) /* less would turn a sensor's noise into a restless cap */ \
    X(cooling_s, 10.0)         /* of idle time with no reading, over which a cap lapses */ \
    /* The kernel law */ \
    X(fast_share, 0.15)        /* of a kernel and its stall: the longest latency that it serves */ \
    X(timed_dip, 2.0)          /* latencies in the shortest stall that is worth a dip, with ticks */ \
    X(untimed_dip, 12.0) \
    X(kernel_slope, 0.35)      /* the prior's: 0 is bound by memory, and 1 by arithmetic */ \
    X(kernel_spread, 0.25) \
    X(kernel_scale_drift, 2e-5) /* variance, for each cycle */ \
    X(kernel_shape_drift, 0.0015) /* in priors, for each cycle */ \
    X(kernel_load_rate, 0.12)  /* of following the load, for each launch */ \
    X(kernel_alarm, 0.06)      /* the probes' common error at which all kernels are probed */ \
    X(kernel_margin, 0.25)     /* standard deviations, taken from the credit */ \
    X(kernel_debt_bound, 2.0)  /* in place of the overdraft, as its estimates are surer */ \
    X(kernel_overdraft, 0.4)   /* cycles of debt beyond the MPC's bound, at which the top takes over */ \
    X(kernel_optimism, 0.2)    /* standard deviations */ \
    X(kernel_probe_due, 0.4) \
    X(kernel_sentinel_spacing, 64.0) /* the least, in launches of any */ \
    X(kernel_lease, 32.0)      /* the most launches that repeat a choice */ \
    X(kernel_lease_s, 0.02)    /* and the most time that they take */ \
    X(pi_gain, 0.0)            /* if not zero, a PI law sets the price in place of the MPC */
/* clang-format on */

typedef struct {
#define X(name, value) double name;
    TUNING(X)
#undef X
} tuning;

void tmpc_tuning_defaults(tuning *t);

/* The constant of that name, or NULL. */
double *tmpc_tuning_find(tuning *t, const char *name);

#endif
