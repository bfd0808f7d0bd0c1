"""The audit of many projects: their releases, their broken telemetry and their upgrade blockers."""
