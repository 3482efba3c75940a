name: Apple
on: [pull_request, workflow_call, workflow_dispatch]
permissions:
  contents: read

jobs:
  xcframework:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/vcpkg
      - run: bindings/objc/make-xcframework --tasks
      - name: Run the example on this Mac, and on an iPhone's simulator
        run: |
          swift test
          scheme=$(xcodebuild -list -json | jq -r '.workspace.schemes | map(select(endswith("-Package"))) + . | first')
          phone=$(xcrun simctl list --json devices available | jq -r '[.devices[][] | select(.name | startswith("iPhone"))][0].udid')
          xcodebuild test -scheme "$scheme" -destination "id=$phone"
      - name: Pack it as a Swift package
        run: |
          mkdir dist
          zip -r dist/penlight-apple.zip Package.swift LICENSE build/apple/PenlightKit.xcframework \
            bindings/objc/privacy bindings/objc/tests/swift
      - uses: actions/upload-artifact@v4
        with: {name: release-apple, path: dist}

  flutter:
    needs: xcframework
    runs-on: macos-15
    strategy:
      fail-fast: false
      matrix:
        packages: [enable-swift-package-manager, no-enable-swift-package-manager]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with: {name: release-apple}
      - uses: subosito/flutter-action@v2
      - name: Build a new app with the plugin, and look for what Dart needs in it
        env:
          PACKAGES: ${{ matrix.packages }}
        run: |
          unzip -qo penlight-apple.zip
          mv build/apple/PenlightKit.xcframework bindings/dart/darwin/penlight
          flutter config "--$PACKAGES"
          flutter create --platforms ios build/app
          cd build/app
          sed -i '' -E 's/(IPHONEOS_DEPLOYMENT_TARGET =) [0-9.]+/\1 15.0/' ios/Runner.xcodeproj/project.pbxproj
          flutter pub add 'penlight:{"path":"../../bindings/dart"}'
          flutter build ios --no-codesign
          nm -gU build/ios/iphoneos/Runner.app/Frameworks/penlight.framework/penlight | grep _penlight_call
