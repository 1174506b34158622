"""Faults under load, and a check of what came of them. docs/faults.md is the manual."""
