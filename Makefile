# Shortcuts around the CMake presets, each of which installs what it lacks. See docs/testing.md.
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=
export JOBS

.PHONY: demo test format lint
.NOTPARALLEL:

demo:
	@scripts/install-dependencies
	cmake --preset release $(CMAKE_FLAGS)
	cmake --build --preset release -j $(JOBS) --target bin/penlight
	examples/demo.sh build/release/bin/penlight

test:
	@scripts/install-dependencies --tests
	cmake --preset release -DPENLIGHT_BUILD_TESTS=ON $(CMAKE_FLAGS)
	cmake --build --preset release -j $(JOBS)
	ctest --preset release -j $(JOBS)

format:
	@scripts/lint reformat

lint:
	@scripts/lint
