"""Render results as text, JSON, CSV, Markdown or an HTML page."""
