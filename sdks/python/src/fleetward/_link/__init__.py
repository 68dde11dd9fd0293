"""Everything between a run and the plane: the buffer, the kill switch and the outage rule."""
