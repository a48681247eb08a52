"""The science: functions and estimators on arrays and tables. No files, no scheduler."""
