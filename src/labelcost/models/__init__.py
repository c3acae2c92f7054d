"""Fitted models: plain arrays and the code that predicts from them. Nothing here imports scikit-learn."""
