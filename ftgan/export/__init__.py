"""`ftgan export`: the generator, or the whole pipeline, as one ONNX file."""
