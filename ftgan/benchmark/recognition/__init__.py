"""Recognition by yaw, and verification of listed pairs."""
