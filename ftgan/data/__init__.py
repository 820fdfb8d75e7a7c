"""Reading datasets: who is in each photo, at what angle, with which labels."""
