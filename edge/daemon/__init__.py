"""The engine with MQTT, a store and a thread."""
