"""Methods that treat label sets as classes."""
