# Lets an overlay's `images` change the RELATED_IMAGE_ variables too, so that the gateway follows the operator's image.
images:
- kind: Deployment
  path: spec/template/spec/containers[]/env[]/value
