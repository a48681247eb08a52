"""The duration stage: fit, test, experiment and predict."""
