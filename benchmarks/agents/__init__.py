"""The agents of each product, as processes that take orders."""
