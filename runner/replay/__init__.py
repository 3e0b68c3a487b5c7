"""Did the named model really say this? Scores recorded replies under the frozen weights."""
