"""How a label follows from events, as docs/events.md specifies it. It is pure, and `wording` tells it."""
