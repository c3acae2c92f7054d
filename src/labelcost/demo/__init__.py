"""Synthetic tickets, and what two costs do to them."""
