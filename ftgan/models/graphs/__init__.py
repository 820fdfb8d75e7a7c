"""Networks as ONNX graphs, which a CPU runs several times as fast as torch. Start at `runner.py`."""
