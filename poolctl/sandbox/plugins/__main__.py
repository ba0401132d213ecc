"""Serves one stand-in to the Pulumi engine: `python -m poolctl.sandbox.plugins NAME VERSION`."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec

# Only the gRPC stubs are needed. Running their parent packages would triple the time to start.
for package in ("pulumi", "pulumi.runtime", "pulumi.runtime.proto"):
    spec = find_spec(package)
    assert spec
    sys.modules[package] = module_from_spec(spec)

name, version = sys.argv[1:3]
provider = import_module(f"poolctl.sandbox.plugins.{name}").Provider
import_module("poolctl.sandbox.plugins.server").serve(provider, version)
