# What stands in for a GPU when `curiosity bench` measures the host's ceiling.
method: none
episodic: none
policy: cnn
encoder: mlp
width: 4
device: cpu
precision: float32
