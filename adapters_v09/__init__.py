"""All that is true of Relay 0.9 to 0.11 alone. Private: use it through `relay_compat`."""

PART_OF = "relay-compat"
