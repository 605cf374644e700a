"""Other libraries' top-k and logits calls, under their own names and arguments: a module each."""
