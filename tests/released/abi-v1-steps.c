/* What steps, further clocks and the service appended to version 1 of the C ABI. Also frozen. */
#include "abi-v1.c"

HOLDS(TMPC_LAW_TURBOINFER_PER_KERNEL == 2);
HOLDS(TMPC_KIND_GPU == 0);
HOLDS(TMPC_KIND_NPU == 1);
HOLDS(TMPC_KIND_CPU == 2);
HOLDS(TMPC_KIND_MEMORY == 3);
HOLDS(TMPC_DECODE == 0);
HOLDS(TMPC_PREFILL == 1);
HOLDS(TMPC_MAX_CLOCKS == 6);
HOLDS(TMPC_MAX_MODELS >= 4);
HOLDS(TMPC_USUAL_TOKENS == -1);

/* These have no `size`, so they cannot grow. */
HOLDS(sizeof(tmpc_further_clock) == 32);
HOLDS(sizeof(tmpc_power_sensor) == 16);

AT(tmpc_further_clock, kind, 0, 4);
AT(tmpc_further_clock, level_count, 4, 4);
AT(tmpc_further_clock, frequencies_hz, 8, 8);
AT(tmpc_further_clock, powers, 16, 8);
AT(tmpc_further_clock, switch_latency_s, 24, 8);

AT(tmpc_config, max_prefill_slowdown, 128, 8);
AT(tmpc_config, prefill_differs, 136, 4);
AT(tmpc_config, kind, 140, 4);
AT(tmpc_config, further_clock_count, 144, 4);
AT(tmpc_config, further_clocks, 152, 8);

AT(tmpc_summary, sensor_lag_s, 120, 8);
AT(tmpc_summary, by_kernels, 128, 4);
AT(tmpc_summary, model_count, 132, 4);

AT(tmpc_phase_summary, size, 0, 4);
AT(tmpc_phase_summary, limit, 4, 4);
AT(tmpc_phase_summary, model, 8, 8);
AT(tmpc_phase_summary, steps, 16, 8);
AT(tmpc_phase_summary, faster_levels, 24, 24);
AT(tmpc_phase_summary, slower_levels, 48, 24);
AT(tmpc_phase_summary, slower_share, 72, 8);
AT(tmpc_phase_summary, budget, 80, 8);
AT(tmpc_phase_summary, allowance, 88, 8);
AT(tmpc_phase_summary, debt_s, 96, 8);
AT(tmpc_phase_summary, slowdown, 104, 8);
AT(tmpc_phase_summary, slowdown_doubt, 112, 8);
AT(tmpc_phase_summary, saving, 120, 8);
AT(tmpc_phase_summary, probe_share, 128, 8);

AT(tmpc_power_sensor, context, 0, 8);
AT(tmpc_power_sensor, read, 8, 8);

AT(tmpc_session_options, further_clocks, 144, 8);
AT(tmpc_session_options, clock_names, 152, 8);
AT(tmpc_session_options, power_sensor, 160, 16);
AT(tmpc_session_options, service, 176, 8);
AT(tmpc_session_options, model, 184, 8);
AT(tmpc_session_options, compare, 192, 4);

AT(tmpc_session_stats, steps, 552, 8);
AT(tmpc_session_stats, levels, 560, 24);
AT(tmpc_session_stats, findings, 584, 512);

tmpc_status tmpc_step_start(tmpc_controller *controller, double time_s, tmpc_phase phase,
                            double tokens, double context, uint64_t model, int32_t *levels);
tmpc_status tmpc_step_end(tmpc_controller *controller, double time_s, double temperature_c);
void tmpc_levels(const tmpc_controller *controller, int32_t *levels);
tmpc_status tmpc_power(tmpc_controller *controller, double time_s, double watts);
tmpc_status tmpc_temperature(tmpc_controller *controller, double time_s, double temperature_c);
tmpc_status tmpc_clock_applied(tmpc_controller *controller, double time_s, uint32_t clock,
                               int32_t level);
size_t tmpc_save_learned(const tmpc_controller *controller, void *bytes, size_t size);
const char *tmpc_load_learned(tmpc_controller *controller, const void *bytes, size_t size);
tmpc_status tmpc_explain_phase(const tmpc_controller *controller, uint32_t model_index,
                               tmpc_phase phase, tmpc_phase_summary *summary);
void tmpc_session_step_start(tmpc_session *session, tmpc_phase phase, double tokens, double context,
                             uint64_t model);
void tmpc_session_step_end(tmpc_session *session, int32_t generated);
void tmpc_session_step_start_at(tmpc_session *session, double time_s, tmpc_phase phase,
                                double tokens, double context, uint64_t model);
void tmpc_session_step_end_at(tmpc_session *session, double time_s, int32_t generated);
