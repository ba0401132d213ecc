"""Applies `disruptive-change` while a program runs, whichever way it declares its clusters."""
