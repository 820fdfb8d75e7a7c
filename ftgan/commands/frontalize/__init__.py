"""`ftgan frontalize`: the run, its threads and processes, its ledger and its sheets."""
