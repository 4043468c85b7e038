"""The paper's experiment on knowledge graphs."""
