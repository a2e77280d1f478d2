"""Turn data into tables, JSON, SVG, HTML and source code. Each function returns text."""
