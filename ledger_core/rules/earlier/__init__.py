"""Where earlier versions of the rule differ. Runs that began under them keep them, so these never change."""
