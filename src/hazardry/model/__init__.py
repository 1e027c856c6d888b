"""What a fit leaves behind: prediction records, the process that answers questions, and the model file."""
