"""A transformer that predicts chess moves, as a plugin of Sparring."""
