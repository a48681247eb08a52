"""Night-light products, their downloads, and the stores made from them."""
