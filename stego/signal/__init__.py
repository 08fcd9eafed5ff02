"""What the formats share. Containers depend on every constant of the codes and keys."""
