"""The public sources. Each reader gives plain items and, through `record`, the credit that is due."""
