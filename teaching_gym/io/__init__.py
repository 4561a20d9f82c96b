"""Files: tables, logs, incentives, observed policies and problem files."""
