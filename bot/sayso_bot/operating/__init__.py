"""The work behind the operator's commands. The running bot uses none of it."""
