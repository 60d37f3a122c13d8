"""The TOML spec of a release."""
