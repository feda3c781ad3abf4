"""The device that a recording was made on, as far as the recording tells."""

from dataclasses import replace

from plant_models.device import Clock, Device
from plant_models.importers.recording import Recording
from plant_models.importers.replay import is_on_ladder
from tmpc.options import kind_of
from tmpc.power_prior import KIND_PRIORS


def with_recorded_clocks(device: Device, recording: Recording) -> Device:
    """`device` gives what a recording lacks, such as power. It stays if it has the same clocks."""
    ladder = tuple({*recording.frequencies_hz, *recording.clocks_hz})
    main, *names = recording.ladders or [device.clock_name]
    kinds = {name: kind for name in names if (kind := kind_of(name))}
    if not kinds and (len(ladder) < 2 or is_on_ladder(recording, device)):
        return device
    further = tuple(
        Clock(
            name=name,
            frequencies_hz=recording.ladders[name],
            dynamic_power_w=device.dynamic_power_w
            * KIND_PRIORS[kind][0]
            / [*kinds.values()].count(kind),
        )
        for name, kind in kinds.items()
    )
    return replace(
        device,
        name="the recorded clocks (powers assumed)",
        frequencies_hz=ladder,
        voltages_v=None,
        clock_name=main if kind_of(main) else device.clock_name,
        clocks=further,
        switch_latency_s=Clock.switch_latency_s,  # a stock driver's
        origins={},
    )
