"""From "it diverges" to the release, the flag and the tensor. Each search has a folder, named after its verb."""
