"""The two small languages: specs and patterns. Text is parsed, and never evaluated."""
