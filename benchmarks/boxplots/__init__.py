"""Box plots: accuracy, margins and speed, beside OpenDP, PipelineDP and diffprivlib."""
