"""Mail as a table of text columns. Parsing imports nothing heavy, so workers start fast."""
