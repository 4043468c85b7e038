"""What is known of a site: its record, its outages and clocks, and what its owner has said."""
