"""Relay 0.8."""
