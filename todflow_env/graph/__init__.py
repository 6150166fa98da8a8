"""TOD-Flow graphs: what can, should and must never be done, as conditions on the tracker's statuses."""
