"""What stands behind `guardrails`, `scope_local`, `subscribers` and `tools`."""
