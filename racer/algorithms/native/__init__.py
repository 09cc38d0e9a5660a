"""The fused TD3 update, in C."""
