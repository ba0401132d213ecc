name: kapsule-pools
description: GPU and CPU pools on Scaleway Kapsule
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: .venv
