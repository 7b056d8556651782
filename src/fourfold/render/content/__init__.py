"""What a report's body says, built once. The terminal, Markdown and HTML only lay it out."""
