"""Recognising people across poses, with thresholds that depend on both poses."""
