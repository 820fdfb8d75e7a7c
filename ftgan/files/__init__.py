"""Reading and writing pictures and tables, walking folders, and caches."""
