"""ONNX graphs, quantisation, the model file, and running them on ONNX Runtime."""
