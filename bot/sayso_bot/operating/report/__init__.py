"""`sayso report`: one page of figures, for someone who does not run Sayso."""
