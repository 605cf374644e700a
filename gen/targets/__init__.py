"""What code is compiled for, and with: architectures, instruction sets and compilers."""
