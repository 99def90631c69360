"""The network definitions of the lip models and their teacher."""
