"""Pretrained networks for text and photos. Their libraries are extras, so each is imported only where it is used."""
