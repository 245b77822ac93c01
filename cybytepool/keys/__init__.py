"""Tables that give each key a dense id."""
