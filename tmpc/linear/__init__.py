"""Tube MPC for any stabilisable linear plant. Heavy libraries load on first use."""
