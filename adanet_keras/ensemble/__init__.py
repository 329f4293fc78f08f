"""From members and their weights to one Keras model, its predictions and its exports."""
