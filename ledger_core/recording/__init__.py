"""Carries an experiment through its steps, and journals its calls as they happen."""
