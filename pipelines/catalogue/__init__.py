"""The storm catalogue: objects block by block, then ids and storms, then labels."""
