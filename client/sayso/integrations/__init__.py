"""Sayso in agent frameworks. Import the module for yours: this package loads none of them."""
