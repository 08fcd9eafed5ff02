"""Settings machinery: reading YAML, applying overrides, and checking against classes."""
