"""Training, mixing and testing n-gram language models."""
