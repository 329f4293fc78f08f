"""What a search shows people: on the console, in TensorBoard and as HTML."""
