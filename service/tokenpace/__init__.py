"""Measures LLM APIs on a schedule and publishes a dated performance page.

The modules are internal. docs/stability.md lists what programs may rely on.
"""

__version__ = "0.1.0"
