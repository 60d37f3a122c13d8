"""The whole product at nationwide scale."""
