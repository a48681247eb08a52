"""Night lights: masks, passes, the features of Zhu and Quiring (2025), and light lost."""
