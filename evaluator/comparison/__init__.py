"""Several systems on the same references: one table, with intervals and paired tests."""
