"""Every sentence and number format."""
