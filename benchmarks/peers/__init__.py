"""Other slice finders, run in child processes of an interpreter that has requirements.txt installed."""
