"""What every stage runs on: workers, the summary, and publishing in parallel."""
