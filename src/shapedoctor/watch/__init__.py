"""What happens while training runs: `guard` and `shapedoctor run`."""
