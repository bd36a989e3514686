"""Connects to every place that the options choose, and works on them in parallel."""
