"""The life cycle of a request, which decides whom to ask and what their answers mean."""
