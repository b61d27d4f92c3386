"""Running work: the scheduler, its worker processes, and the pool that describes images."""
