"""How good the priors are: on TacoLM's own test sets (`language`) and on two real homes (`homes`)."""
