"""The stage that turns weather without a grid into an area x hour table."""
