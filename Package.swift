// swift-tools-version:5.9
// Run bindings/objc/make-xcframework first, and add this folder as a local package. See docs/guides/ios.md.
import PackageDescription

let package = Package(
  name: "Penlight",
  platforms: [.iOS(.v15), .macOS(.v12)],
  products: [.library(name: "PenlightKit", targets: ["PenlightKit", "PenlightPrivacy"])],
  targets: [
    .binaryTarget(name: "PenlightKit", path: "build/apple/PenlightKit.xcframework"),
    .target(
      name: "PenlightPrivacy",
      path: "bindings/objc/privacy",
      resources: [.copy("PrivacyInfo.xcprivacy")],
      linkerSettings: [.linkedLibrary("c++"), .linkedLibrary("z")]),
    .testTarget(
      name: "PenlightKitTests", dependencies: ["PenlightKit", "PenlightPrivacy"], path: "bindings/objc/tests/swift"),
  ]
)
