"""The second fit that statements about effects come from. Unlike a prediction, it does not shrink them."""
