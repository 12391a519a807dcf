"""The training algorithms. Each is a `trainer.Trainer`."""
