"""Reports, briefings and exports of what the other stages have stored."""
