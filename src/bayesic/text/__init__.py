"""Text to feature ids: folding, tokens, and exact vocabularies."""
