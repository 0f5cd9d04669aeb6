"""What every other part shares. It imports nothing else of ours, and no third party at start-up."""
