"""ARFF files, in the styles of Mulan and MEKA."""
