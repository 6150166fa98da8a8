"""The dialogue world: services, corpora, goals, database, tracker, user and judge. It knows nothing of graphs or RL."""
