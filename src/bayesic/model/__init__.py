"""The model: schema, learning, tuning, scoring, explanation and its file."""
