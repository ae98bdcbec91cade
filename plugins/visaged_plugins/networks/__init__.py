"""What the neural plugins share: model files, their prepared graphs and ONNX Runtime."""
