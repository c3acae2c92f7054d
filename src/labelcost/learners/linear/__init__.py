"""The built-in linear learner."""
