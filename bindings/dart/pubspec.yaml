name: penlight
description: Runs PyTorch model files (.pt, .ptl, .pt2, .pte) without libtorch.
version: 0.1.0
# The plugin builds the runtime from the repository around it.
publish_to: none

environment:
  sdk: ^3.4.0

flutter:
  plugin:
    platforms:
      android:
        ffiPlugin: true
      ios:
        ffiPlugin: true
        sharedDarwinSource: true
      macos:
        ffiPlugin: true
        sharedDarwinSource: true
      linux:
        ffiPlugin: true
