"""Serves one fake provider to the Pulumi engine: `python -m poolctl.sandbox.plugins NAME VERSION`."""

import sys

from poolctl.sandbox.plugins import kubernetes, scaleway
from poolctl.sandbox.plugins.server import serve

name, version = sys.argv[1:3]
serve(scaleway.FakeScaleway if name == "scaleway" else kubernetes.FakeKubernetes, version)
