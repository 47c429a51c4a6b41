"""From a forecast and the stock to orders, and replays of them on the user's own history."""
