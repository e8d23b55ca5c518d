"""Fine-tuning a finished student: for INT8, or for a site."""
