"""What a raw request or reply says. Pure; and since anything may be in one, nothing here raises."""
