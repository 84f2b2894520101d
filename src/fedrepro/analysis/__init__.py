"""From stored results to tables, figures and the report. Never imports torch."""
