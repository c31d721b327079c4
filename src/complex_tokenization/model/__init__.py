"""The model: settings, a vocabulary, a rule and roles, as one immutable value."""
