"""The link catalogue, as TOML files."""
