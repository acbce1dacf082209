web: env HOST=0.0.0.0 sayso web
worker: sayso worker
