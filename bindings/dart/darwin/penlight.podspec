# bindings/objc/make-xcframework puts PenlightKit.xcframework beside this file.
Pod::Spec.new do |spec|
  spec.name = 'penlight'
  spec.version = '0.1.0'
  spec.summary = 'Runs PyTorch model files without libtorch.'
  spec.homepage = 'file://' + __dir__
  spec.license = { type: 'Apache-2.0' }
  spec.author = 'The Penlight project'
  spec.source = { path: '.' }
  spec.source_files = 'Classes/*.c'
  spec.vendored_frameworks = 'PenlightKit.xcframework'
  spec.libraries = 'c++', 'z'
  spec.ios.deployment_target = '15.0'
  spec.osx.deployment_target = '12.0'
end
