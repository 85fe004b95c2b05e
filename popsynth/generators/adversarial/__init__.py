"""Wasserstein training with a gradient penalty, and the parts that its models share."""
