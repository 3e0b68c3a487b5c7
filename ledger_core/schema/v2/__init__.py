"""Version 2, as released. Never edit it: a test holds these files to their digest."""
