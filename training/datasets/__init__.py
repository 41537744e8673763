"""Labelled photos on disk, and the crops that training draws from them."""
