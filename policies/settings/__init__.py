"""The stack config that the rules read, and how errors in it are reported."""
