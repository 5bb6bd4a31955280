"""The table of encoders, their weights, and the engines that turn images into features."""
