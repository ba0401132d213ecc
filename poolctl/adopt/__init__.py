"""Writes a stack file for a running cluster, or for the inputs of the Terragrunt module that came before."""
