"""N-gram models, dictionaries and phrase lists."""
