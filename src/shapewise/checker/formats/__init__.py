"""A report as text, HTML, JSON and GitHub annotations. Each escapes what the user wrote."""
