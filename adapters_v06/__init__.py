"""All that is true of Relay 0.6 alone. Private: use it through `relay_compat`."""

PART_OF = "relay-compat"
