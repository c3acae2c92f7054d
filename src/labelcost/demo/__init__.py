"""Synthetic tickets and what two costs do to them, and the tiny problems that `labelcost compile` runs."""
