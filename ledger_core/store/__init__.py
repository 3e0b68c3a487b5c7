"""Writing: the store (SQLite or PostgreSQL), private keys and texts, and publishing to the folder."""
