"""Measuring a probe on labelled rows, and writing the page that reports it."""
