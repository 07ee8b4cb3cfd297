"""Iterative Wiener filters: free (IWF), or held to a codebook (CCWF), to matrices (MQWF) or to segments (SQWF)."""
