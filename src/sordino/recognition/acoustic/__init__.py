"""Acoustic models: audio in, log scores per frame out."""
