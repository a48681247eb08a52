"""What the weather did to each area during each event."""
