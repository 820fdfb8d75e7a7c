"""`ftgan benchmark recognition`: recognition by yaw, with and without frontalizing."""
