"""Deploying to AWS, and removing a deployment. The function's bundle leaves this package out."""
