"""Requests on the user's own files: the plan that `submit` signs, and the worker that runs it."""
