"""What all methods share, from the task that they are given to the predictor that they end as."""
