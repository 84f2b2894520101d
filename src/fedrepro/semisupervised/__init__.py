"""How clients without labels train: one file a method."""
