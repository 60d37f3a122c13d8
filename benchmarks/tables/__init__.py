"""Dense tables: ours beside SmartNoise and OpenDP."""
