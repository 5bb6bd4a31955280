"""Several systems on the same references: intervals, paired tests, controls and tables."""
