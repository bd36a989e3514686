"""`check-terraform`, which finds the tags that Terraform and tagfollow would keep overwriting."""
