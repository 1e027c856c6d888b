"""`NeuralHazard`: small networks of the covariates, whose outputs weigh functions of time."""
