"""The values of tmpc/core/tuning.h's constants that turn each mechanism off."""

from experiments.study.trials import Tuning

_NEVER = 1e9


def _variants(without: dict[str, dict[str, float]]) -> dict[str, Tuning]:
    turned_off = {f"without {name}": tuple(values.items()) for name, values in without.items()}
    return {"the whole law": (), **turned_off}


STEP_LAW = _variants(
    {
        "growing intervals": {"interval_s": 0.0},
        "the overdraft": {"overdraft": 0.0},
        "the cap on credit": {"most_credit": _NEVER},
        "the cap on spending": {"most_spending": _NEVER},
        "decode's margin": {"decode_margin": 0.0},
        "prefill's margin": {"prefill_margin": 0.0},
        "the wider margin for a doubtful latency": {"unproven_margin": 1.0},
        "learning the physical form": {"shape_spread": 0.0},
        "each rung's residual": {"rung_residual": 0.0},
        "the ladder's residual": {"ladder_residual": 0.0},
        "the slope's residual": {"slope_residual": 0.0},
        "remembering load": {"load_time_s": 1 / _NEVER},
        "learning how long load lasts": {"load_time_rate": 0.0},
        "forgetting times": {"time_memory_s": _NEVER},
        "settling old credit": {"credit_memory_s": _NEVER},
        "blaming the model for surprises": {"blame": 0.0},
        "doubting a change of batch": {"batch_spread": 0.0},
        "discounting a prefill's surprise": {"prefill_surprise": _NEVER},
        "iterated updates": {"iterations": 0.0},
        "learning each clock's power": {"power_spread": 0.0},
        "learning a step's fixed energy": {"pace_spread": 0.0},
        "each phase's own activity": {"activity_spread": 0.0},
        "a long prompt's activity": {"fullness_spread": 0.0},
        "showing the top to the sensor": {"top_spacing": 0.0},
        "pricing the switch to decoding": {"switch_back_cost": 0.0},
        "trying an untried clock": {"first_exploration": 0.0},
        "trying a clock several times": {"least_trials": 1.0},
        "power's residuals": {"power_residual": 0.0},
        "forgetting powers": {"power_memory_s": _NEVER},
        "learning the power that lingers": {"lingering_s": 0.0},
        "refining the sensor's lag": {"lag_spread": 0.0},
        "doubting the sensor's lag": {"lag_doubt": 0.0},
        "the test for surprises": {"surprise": _NEVER},
        "following the noise": {"noise_rate": 0.0},
        "exploring times": {"time_exploration": 0.0},
        "exploring powers": {"power_exploration": 0.0},
        "the limit on reach": {"reach": 0.0},
        "keeping a guess of power": {"power_guess_s": 0.0},
        "reusing a mixture": {"plan_steps": 0.0},
        "probing by doubt": {"probing_per_doubt": 0.0, "early_probing": 0.0},
        "the floor on probing": {"least_probing": 0.0},
        "early probing": {"early_probing": 0.0},
        "probing less with budget to spare": {"spare_relief": 0.0},
        "thrift in probing": {"thrift": 0.0},
        "probing": {"least_probing": 0.0, "most_probing": 0.0},
        "slack": {"slack": 0.0},
        "holding a setting": {"hold_latencies": 0.0},
        "the floor on an assumed latency": {"least_latency_s": 0.0},
        "waiting out an unproven latency": {"longest_latency_s": 0.0},
    }
)
KERNEL_LAW = _variants(
    {
        "choosing by kernels": {"fast_share": 0.0},
        "dips": {"timed_dip": _NEVER, "untimed_dip": _NEVER},
        "the drift of scale": {"kernel_scale_drift": 0.0},
        "the drift of shape": {"kernel_shape_drift": 0.0},
        "following load": {"kernel_load_rate": 0.0},
        "the margin": {"kernel_margin": 0.0},
        "the alarm": {"kernel_alarm": _NEVER},
        "the fall-back to the top": {"kernel_overdraft": _NEVER},
        "optimism": {"kernel_optimism": 0.0},
        "probing by doubt": {"kernel_probe_due": _NEVER},
        "sentinels": {"kernel_sentinel_spacing": _NEVER},
        "leases": {"kernel_lease": 0.0},
        "the test for surprises": {"surprise": _NEVER},
    }
)
HEAT = _variants(
    {
        "the fixed margin": {"heat_margin_c": 0.0},
        "the margin for a rise": {"rise_margin": 0.0},
        "the floor on heating": {"least_heating_c_per_s": 1e-3},
    }
)
