"""Training, evaluating and applying outage models."""
