"""Reads the TOML config into validated models, and holds the provider presets."""
