"""The paper's own way to learn the vectors, by gradient descent. Only `descent` imports torch."""
