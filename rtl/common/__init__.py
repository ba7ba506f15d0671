"""Small blocks that several kinds of design share."""
