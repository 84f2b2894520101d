"""From a configuration to keyed jobs. Nothing here affects what a job computes."""
