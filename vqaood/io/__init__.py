"""Files in and out: reading, atomic writes, format versions, tables, configs and downloads."""
