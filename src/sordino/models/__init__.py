"""Finding, downloading, caching and storing model files."""
