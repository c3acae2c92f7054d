"""Probabilistic label trees, which find each row's likeliest few among very many labels."""
