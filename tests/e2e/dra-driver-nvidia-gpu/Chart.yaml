# An empty chart, installed in place of the real one when the tests use the real Kubernetes plugin.
apiVersion: v2
name: dra-driver-nvidia-gpu
version: 0.4.1
