"""What cells mean: roles, numbers, dates and labels."""
