"""The HTTP service. `process.serve` runs it, and `app.create_app` builds its ASGI application."""
