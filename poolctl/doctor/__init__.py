"""`poolctl doctor`: `diagnosis` and `drift` find, `plan` and `edits` prescribe, and `treatment` alone writes."""
