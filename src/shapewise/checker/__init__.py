"""Finding shape faults in unmodified PyTorch code, at every size."""
