"""The five stages: jumps, reversals, swing, suppression and release."""
