"""Exporting trained networks, to be run without Sparring or torch.

Start with `policy.py`, the built-in `onnx` exporter, which wraps a policy so that it takes the
env's own observations and gives its own actions. `onnx_file.py` writes any module as an ONNX file
and checks the result. Plugins' exporters use it too.
"""
