"""From stored results to verdicts, tables, figures and the report.

May import `store`, `data` and FedCor's equations. Never torch.
"""
