"""Timings, each beside a stock baseline."""
