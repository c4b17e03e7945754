"""What written text means: numbers, dates, durations and headings."""
