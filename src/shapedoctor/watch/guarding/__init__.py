"""What stands behind `guard`: learning the usual sample, mending odd ones, keeping count."""
