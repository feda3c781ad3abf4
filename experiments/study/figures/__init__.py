"""Rewrites the manual's tables of results and speeds: python -m experiments.study.figures."""
