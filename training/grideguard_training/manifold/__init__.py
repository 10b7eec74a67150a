"""The tests of Robinson, Dey and Chiang, "Token Embeddings Violate the Manifold Hypothesis"."""
