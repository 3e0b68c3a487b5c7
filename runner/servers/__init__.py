"""vLLM and the embedded model, behind one interface."""
