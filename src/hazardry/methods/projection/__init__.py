"""`ProjectionHazard`: least squares on tensor bases, with a penalty to choose among them."""
