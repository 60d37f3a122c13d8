"""Private steps on a panel of job-years: employer effects, synthetic histories, and moves with employers protected."""
