"""Version 1, as released. Never edit it: a test holds these files to their digest."""
