"""`veilmark study`: planning and driving a study. Its tasks run on the workers."""
