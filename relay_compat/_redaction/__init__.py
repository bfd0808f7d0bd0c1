"""Redaction policies, and the sanitizers that run one on a release that would remove less than the newest line."""
