"""Typed Pulumi components for a Kapsule cluster and its pools."""
