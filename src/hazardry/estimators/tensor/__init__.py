"""The tensor models of ProjectionHazard: their axes, their sums, and the choice among them."""
