"""The generators of the Synthetic Data Vault, which is under the Business Source Licence."""
