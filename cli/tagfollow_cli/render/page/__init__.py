"""A report as one HTML page that needs no network. The summary is markup, and a script draws the table of rows."""
