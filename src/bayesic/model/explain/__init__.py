"""What a model has learned, and why it scored a row as it did. See docs/explaining.md."""
