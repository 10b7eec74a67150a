"""Offline work for grideguard: fitting, evaluating and calibrating probes, and the papers' experiments."""
