"""One rule a file. Each is a pure function of a plan, facts, settings and a date."""
