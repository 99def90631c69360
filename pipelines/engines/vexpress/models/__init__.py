"""The layers and weights of V-Express's networks."""
