"""Faults under load, and a check of what came of them. docs/monitoring.md is the manual."""
