"""Methods that encode label sets, learn the code and decode it: CLEMS, PLST, FaIE and binary codes."""
