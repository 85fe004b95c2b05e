"""What-if scenarios: levers on a finished run, a quick preview, and a run that changes little."""
