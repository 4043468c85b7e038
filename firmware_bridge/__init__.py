"""All that faces devices: MQTT, message and file formats, and model transfer."""
