"""What two or more methods compute with: plain arrays in and out."""
