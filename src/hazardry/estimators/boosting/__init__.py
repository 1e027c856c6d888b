"""The parts of `BoostedHazard`."""
