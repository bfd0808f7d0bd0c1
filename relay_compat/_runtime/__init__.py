"""What runs beside an installed Relay, whichever release it is."""
