"""`forecast`: a weather forecast through a trained model."""
