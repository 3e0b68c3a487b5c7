"""How a label follows from events, as docs/formats/events.md specifies. It is pure; `wording` tells it."""
