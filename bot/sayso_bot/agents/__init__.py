"""The agents' doors: their queues and the HTTP API."""
