"""What only one paper needs. Its notebooks import these modules, and the library does not."""
