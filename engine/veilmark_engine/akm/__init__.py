"""The two-way wage decomposition of Abowd, Kramarz and Margolis, and the job transitions built on it.

Nothing here is private: it prepares the confidential rows that a release then protects.
"""
