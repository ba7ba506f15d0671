"""What the cluster commands do: from measured designs to collectives, steps, plans and verdicts."""
