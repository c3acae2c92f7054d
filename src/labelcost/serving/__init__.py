"""HTTP over a fitted pipeline. One process speaks HTTP and counts; worker processes hold the model."""
