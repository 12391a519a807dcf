"""The pages: their templates, scripts and style, and the data that they draw."""
