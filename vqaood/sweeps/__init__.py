"""Planning and running many jobs."""
