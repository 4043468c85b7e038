"""What has been heard: histories, repeats, origins, and a pushed model's overlap."""
