"""Measures LLM APIs on a schedule and publishes a dated performance page.

Programs use `tokenpace.api`. All other modules are internal.
"""

__version__ = "0.1.0"
