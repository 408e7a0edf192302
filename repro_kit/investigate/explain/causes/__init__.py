"""From the tapes to a cause. `diagnosis` has the order in which the other modules are asked."""
