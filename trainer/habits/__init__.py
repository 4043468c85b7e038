"""How single things behave, and the people among them: spells, rests, lulls and routines."""
