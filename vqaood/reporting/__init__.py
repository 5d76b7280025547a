"""From results files to tables and a page. It needs no model."""
