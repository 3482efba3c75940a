// swift-tools-version:5.9
// Run bindings/objc/make-xcframework first, and add this folder as a local package. See docs/ios.md.
import PackageDescription

let package = Package(
  name: "Penlight",
  platforms: [.iOS(.v15), .macOS(.v12)],
  products: [.library(name: "PenlightKit", targets: ["PenlightKit"])],
  targets: [.binaryTarget(name: "PenlightKit", path: "build/apple/PenlightKit.xcframework")]
)
