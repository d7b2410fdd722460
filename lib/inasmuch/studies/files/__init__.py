"""Study files: where they are found, what they may say, and how they are checked."""
