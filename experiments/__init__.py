"""Questions and answers: baselines, comparisons, plots and the command line."""
