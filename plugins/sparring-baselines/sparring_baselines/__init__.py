"""DQN, A2C and a dueling head, as a plugin of Sparring."""
