"""Files, frames, arrays and data sets in; examples, a stored schema and folds out."""
