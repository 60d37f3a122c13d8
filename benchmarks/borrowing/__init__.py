"""Small regions that borrow from their parent and their own past."""
