"""Signal-processing maths, with no files and no models."""
