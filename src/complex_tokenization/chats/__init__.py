"""From conversations to ids with a loss mask, through a model's chat template."""
