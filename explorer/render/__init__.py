"""Ways to show a report. Each needs only the report: neither torch nor a converter."""
