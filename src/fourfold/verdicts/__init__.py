"""What the numbers mean for a decision: findings, rules, the gate and the opening."""
