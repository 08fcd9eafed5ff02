"""What a scheme may ask of its nets, and ONNX Runtime's answer. The lab has torch's."""
