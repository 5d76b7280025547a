"""What depends on the machine: the device, the precision and the memory."""
