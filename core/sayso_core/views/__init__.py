"""What people see, in a form that fits any chat platform, and what their clicks do."""
