"""The session that runs the DataFrame code: a caller's, a platform's, or Sail or Spark here."""
