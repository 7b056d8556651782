"""Result records as text, Markdown, JSON, CSV, HTML and figures."""
