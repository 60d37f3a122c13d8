"""How far published figures are from the plain ones: what pandas gives on all rows, with no weights and no noise."""
