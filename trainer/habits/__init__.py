"""How single things behave, and the people among them: spells, rests, gaps and routines."""
