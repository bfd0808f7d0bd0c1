- id: relay-compat-migrate
  name: relay-compat migrate
  description: Rewrites NeMo Relay documents for a release. Name it with `args`, or each file follows its own project.
  entry: relay-compat migrate --write
  language: python
  files: (^|/)plugins\.toml$
  require_serial: true # layers must arrive in one call
- id: relay-compat-migrate-check
  name: relay-compat migrate --check
  description: Fails if a NeMo Relay document would have to change for a release, and changes nothing.
  entry: relay-compat migrate --check
  language: python
  files: (^|/)plugins\.toml$
  require_serial: true
