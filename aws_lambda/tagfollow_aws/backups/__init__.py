"""The AWS services that choose resources for backup or retention by their tags."""
