"""What may be signed. These modules are today's shape, version 3: `v2` with what has changed since."""
