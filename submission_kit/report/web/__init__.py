"""The templates, styles and scripts that the report is put together from."""
