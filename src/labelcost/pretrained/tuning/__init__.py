"""Fine-tuning a text model. Only `network` and `training` import PyTorch, and prediction imports neither."""
