"""What a run leaves behind: its recording, a baseline made from it, and the formats that store them."""
