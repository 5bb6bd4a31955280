"""Minimum Bayes risk: methods that choose the text with the best expected score."""
