"""Clusters: nodes, networks, collectives, training, serving and money. No simulator runs here."""
