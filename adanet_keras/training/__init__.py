"""From a candidate to a trained member and its held-out logits, and where that work runs."""
