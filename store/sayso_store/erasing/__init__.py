"""Finding a text in the store, and clearing the places that no transaction reaches."""
