"""What a search shows people: on the console and in TensorBoard."""
