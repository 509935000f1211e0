"""Quality, latency and speed figures, and their reports."""

RATE = 48_000
"""Of all audio that is scored or timed."""
