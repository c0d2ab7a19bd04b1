"""What has been measured: run files on disk, and the DuckDB database built from them."""
