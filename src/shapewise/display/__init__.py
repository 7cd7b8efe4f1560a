"""Pictures of layouts, for a terminal and as SVG."""
