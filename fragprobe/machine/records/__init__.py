"""The structs that the core and Python share."""
