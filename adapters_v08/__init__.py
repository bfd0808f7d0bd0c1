"""All that is true of Relay 0.8 alone. Private: use it through `relay_compat`."""

PART_OF = "relay-compat"
