"""`veilmark plan`: what runs will cost, and how accurate they will be. No row is read."""
