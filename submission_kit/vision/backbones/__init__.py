"""Image encoders as Keras models, and the loading of their published weights."""
