"""Training the neural estimator. Needs the `train` extra."""
