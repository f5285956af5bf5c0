"""Likelihoods: each keeps statistics that add and subtract, and scores rows from them."""
