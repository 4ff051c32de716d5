"""The paper's distances, ranks and trends."""
