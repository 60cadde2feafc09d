"""What the columns mean: the model's task, each row's error, and which columns are features."""
