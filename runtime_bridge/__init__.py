"""The real world: counters, clocks, sensors and inference stacks. It has no back end yet."""
