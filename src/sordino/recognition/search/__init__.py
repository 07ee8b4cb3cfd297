"""Beam searches: scores and a language model in, timed words out."""
