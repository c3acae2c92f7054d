"""The fitted pipeline: columns, features, a predictor and names. `Tagger` is its scikit-learn face."""
