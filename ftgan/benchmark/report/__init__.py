"""What benchmarks write: results.csv, tables, charts and report.html."""
