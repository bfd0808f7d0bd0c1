"""The components beside observability: whether a release starts them, and what a redaction policy needs of it."""
