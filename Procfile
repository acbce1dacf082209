web: env HOST=0.0.0.0 SAYSO_EPHEMERAL=on sayso web
worker: env SAYSO_EPHEMERAL=on sayso worker
