"""The built-in algorithms. They use only what a third-party plugin may use."""
