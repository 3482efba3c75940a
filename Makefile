# Shortcuts around the CMake presets, each of which installs what it lacks. See docs/internals/testing.md.
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=
ARGS ?=
export JOBS

.PHONY: program demo playground test differential jar size operators format lint
.NOTPARALLEL:

program:
	@scripts/install-dependencies
	cmake --preset release $(CMAKE_FLAGS)
	cmake --build --preset release -j $(JOBS) --target bin/penlight

demo: program
	examples/demo.sh build/release/bin/penlight

playground:
	@bindings/web/make serve

test:
	@scripts/install-dependencies --tests
	cmake --preset release -DPENLIGHT_BUILD_TESTS=ON $(CMAKE_FLAGS)
	cmake --build --preset release -j $(JOBS)
	ctest --preset release -j $(JOBS) $(ARGS)

differential: program
	@scripts/differential $(ARGS)

jar:
	@bindings/java/make jar

size:
	@scripts/size $(CMAKE_FLAGS)

operators: program
	cmake --build --preset release -j $(JOBS) --target penlight_list_operators
	build/release/bin/penlight_list_operators >docs/reference/operators.md

format:
	@scripts/lint reformat

lint:
	@scripts/lint
