"""The probes that ship with grideguard, as JSON files beside this module."""
