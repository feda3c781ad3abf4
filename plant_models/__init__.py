"""What is controlled: devices, workloads and the simulator."""
