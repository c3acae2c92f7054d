"""Training a text model, or a head on it. Only `network` and `training` import PyTorch, and prediction imports none."""
