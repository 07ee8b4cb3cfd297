"""Training a GMM acoustic model from transcribed recordings."""
