"""The compiled side of graphs: evaluating their rules, masking actions and shaping rewards."""
