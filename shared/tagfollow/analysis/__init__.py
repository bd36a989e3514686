"""Summaries of plans for the commands: coverage, cost allocation and explanations. The functions use none of it."""
