"""The default algorithm: truncated backpropagation through the simulator."""
