"""`poolctl doctor`: `examination` reads, `diagnosis` and `bounds` find, `plan` decides, and `fixer` alone writes."""
