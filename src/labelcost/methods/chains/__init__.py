"""Binary relevance and the classifier chains."""
