"""Naive Bayes for raw text, mail, feeds and mixed tables."""
