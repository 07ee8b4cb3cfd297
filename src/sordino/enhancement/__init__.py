"""The estimators, their priors, the enhancer and its stream."""
