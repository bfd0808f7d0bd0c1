"""What Relay 0.6 changed in the Python API. No step leads further down."""
