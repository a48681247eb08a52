"""The outages stage: outage records become series, events and peaks by area."""
