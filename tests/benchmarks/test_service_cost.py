"""What an event costs a client of the service, beside a bare socket and a session that counts."""

from statistics import median

from c_programs import ROOT, SESSION, build_c, output_of
from services import Service
from three_clocks import ThreeClocks

STEPS, ROUNDS = 250, 3
STEPS_S = (0.0, 0.002)  # in the longer, the service falls asleep, and each step pays to wake it


def test_an_event(benchmark, tmp_path, capsys):
    timer = build_c(tmp_path / "timer", [ROOT / "tests/support/event_timer.c", *SESSION], "-O2")
    with Service(tmp_path, ThreeClocks(tmp_path).profile_path) as service:
        ways = {"to the service": service.socket, "a bare socket": "bare", "counted": "counted"}
        costs_us = {(step_s, way): [] for step_s in STEPS_S for way in ways}

        def one_round():
            for (step_s, way), found in costs_us.items():
                found.append(float(output_of(timer, str(STEPS), str(step_s), ways[way])))

        benchmark.pedantic(one_round, rounds=ROUNDS)
        service.wait_for(lambda status: status["tokens"] >= ROUNDS * (STEPS - 1))
    benchmark.extra_info["cpu_s"] = median(costs_us[STEPS_S[-1], "to the service"]) / 1e6
    with capsys.disabled():
        print("\nThe median CPU time of an event, with two to a step:")
        for (step_s, way), found in costs_us.items():
            print(f"  steps of {1e3 * step_s:.0f} ms, {way:<16}{median(found):>8.2f} us")
