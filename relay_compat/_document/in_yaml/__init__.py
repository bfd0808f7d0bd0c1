"""Documents inside YAML: a plugins.toml in a string, or settings written as YAML. Imported only for a YAML file."""
