"""Fitting a probe: examples, folds, linear signals, their mixer, and thresholds."""
