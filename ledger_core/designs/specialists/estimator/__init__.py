"""What the arms would cost on other files: a calibration from one run, and the arms' arithmetic."""
