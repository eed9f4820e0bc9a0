"""Files to typed columns to features, and labels to Parquet."""
