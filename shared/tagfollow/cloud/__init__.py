"""The interface that each cloud implements, the kinds of resource, and the pacing of calls."""
