"""The TOML file as validated models, and provider presets as data."""
