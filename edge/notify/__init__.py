"""From what is firing to what a person is told. It has no clock, so a backtest shares it with the daemon."""
