"""edge-ne learns that B follows A after about τ."""
