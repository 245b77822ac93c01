"""What every layer needs of the machine and of the interpreter."""
