"""The parts of `tagfollow deploy` that both clouds share. The function bundles leave this package out."""
