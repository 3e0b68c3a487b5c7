"""What may be signed. These modules are today's shape, version 2: `v1` with what has changed since."""
