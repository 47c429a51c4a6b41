"""`shelfcast serve`: a read-only web app over an output's live run."""
