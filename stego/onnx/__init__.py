"""Models as ONNX graphs: exporting them, and running them without torch."""
