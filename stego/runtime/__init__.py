"""A model's files, and the two runtimes that run its stages: torch and ONNX Runtime."""
