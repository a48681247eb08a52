"""The inputs and the output of `windthrow duration`."""
