"""The training job: what is learned beside the stream, and when."""
