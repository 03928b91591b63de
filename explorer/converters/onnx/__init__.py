"""`torch.onnx.export`, with ONNX's shape inference and onnxruntime."""
