"""Stands for an author's code: the frozen fixtures hold its digest, so it must never change."""
