"""AXI4 over the network: an interface for each manager and subordinate, and three networks between them."""
