"""Tables and synthetic people from census and panel data, scored in part by NIST's SDNist."""
