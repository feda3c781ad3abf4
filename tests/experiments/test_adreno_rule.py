from experiments import AdrenoOptions, AdrenoTz, compare

LADDER = (1e8, 2e8, 3e8, 4e8)


def levels(pattern, **options):
    """The level after each kernel of (idle, busy) milliseconds."""
    governor, now_s, seen = AdrenoTz(LADDER, AdrenoOptions(**options)), 0.0, []
    governor.kernel_start(0, now_s)
    governor.kernel_end(now_s, None, None)
    for idle_ms, busy_ms in pattern:
        governor.kernel_start(0, now_s + idle_ms / 1e3)
        now_s += (idle_ms + busy_ms) / 1e3
        seen.append(LADDER.index(governor.kernel_end(now_s, None, None)))
    return seen


QUIET = [(9, 2)] * 15


def test_it_steps_down_on_every_fifth_quiet_window():
    assert levels(QUIET) == [3] * 4 + [2] * 5 + [1] * 5 + [0]


def test_a_busy_window_is_one_step_up_and_a_long_kernel_is_a_jump():
    assert levels([*QUIET, (5, 6), (5, 6)])[-2:] == [1, 2]
    assert levels([*QUIET, (0, 51)])[-1] == 3


def test_under_a_millisecond_of_work_is_not_judged():
    assert levels([(20, 0.3)] * 4, laziness=0) == [3, 3, 3, 2]


def test_a_one_second_window_waits_a_second():
    assert levels([(9, 2)] * 100, window_s=1.0, laziness=0).index(2) == 90


def test_it_holds_the_top_clock_in_decode_unless_gaps_dominate():
    busy = compare(governors="msm-adreno-tz", tokens=20)["msm-adreno-tz"]
    slack = compare(governors="msm-adreno-tz", tokens=20, dispatch_s=1e-3)["msm-adreno-tz"]
    assert busy.result.mean_busy_hz > 580e6
    assert slack.result.mean_busy_hz < 400e6
