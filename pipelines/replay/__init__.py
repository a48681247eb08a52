"""`risk`: every storm of an archive through a trained model."""
