# The project's habits. `make help` lists them.
.PHONY: help build build-tests test-packages run test test-cpp test-python test-slow test-aarch64 test-libcxx test-windows dist lint lint-tools lint-quick tidy format bench sanitize fuzz test-fuzz package clean
.NOTPARALLEL:

PYTHON ?= python3
DURATION ?= 600
DIST ?= dist
STUDIES := sizes sweep threads call scaling layouts filter guard hostile
VENV := build/venv
BIN := $(VENV)/bin
CPP_FILES = $(shell find include src cli python tests bench examples -name '*.h' -o -name '*.c' -o -name '*.cpp' -o -name '*.inc' -o -name '*.cu' -o -name '*.cuh')

# clang-tidy would need their systems' headers.
OTHER_SYSTEMS := src/runtime/os/macos.cpp src/runtime/os/windows.cpp

# The tests and the Python package each build the library. With ccache the second time is free.
export CCACHE_DIR ?= $(CURDIR)/build/ccache
CACHED = $(if $(shell command -v ccache),$(foreach language,CXX CUDA,CMAKE_$(language)_COMPILER_LAUNCHER=ccache))
# Later cards compile its PTX on first use. `make test-slow` compiles for each.
ONE_CARD := FALTUNG_CUDA_CARDS=sm_80

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' Makefile

build: ## Build the libraries and build/bin/faltung
	@scripts/install-packages build images
	cmake --preset release -UFALTUNG_CUDA_CARDS
	cmake --build build --target faltung_command faltung_c

run: build ## Build, time and check KernelBot's two problems, and filter a picture
	build/bin/faltung bench
	build/bin/faltung sample -o build/sample.png
	build/bin/faltung filter build/sample.png --kernel disk:12 -o build/sample-blurred.png
	@echo "Filtered build/sample.png into $(CURDIR)/build/sample-blurred.png"

test: test-cpp test-python test-fuzz ## Run all tests

test-packages:
	@scripts/install-packages build images test

build-tests: test-packages
	cmake --preset test $(CACHED:%=-D%) -D$(ONE_CARD)
	cmake --build build

test-cpp: build-tests ## Run the C++ tests: each instruction set that this machine has, and emulated CUDA
	ctest --test-dir build --output-on-failure -j 2

test-python: build-tests package ## Run the tests of the Python package and of the command
	$(BIN)/python -m pytest

test-slow: build-tests package $(VENV)/slow.stamp ## Run the tests that take minutes, or download
	cmake --build build --target faltung_emulated_search mma_driver
	build/bin/faltung_emulated_search
	build/bin/faltung_emulated_test slow_tensor_sums slow_shared_inputs slow_stored_types
	$(BIN)/python -m pytest -m slow

test-aarch64: ## Cross-compile for aarch64, and run the C++ tests under qemu-user
test-libcxx: ## Build with Clang and libc++, and run the C++ tests
test-windows: ## Cross-compile with MinGW, and run the C++ tests under Wine
test-windows: export WINEPREFIX = $(CURDIR)/build/wine
test-windows: export WINEDEBUG = -all
# A cross-compiler must not see the rest of /usr/include. Two first runs of Wine would race to make its folder.
test-aarch64 test-libcxx test-windows: test-%:
	@scripts/install-packages build test $*
	mkdir -p build/highway && ln -sfn /usr/include/hwy build/highway/hwy
	cmake --preset $*
	cmake --build build/$*
	$(if $(filter windows,$*),wine wineboot --init)
	ctest --test-dir build/$* --output-on-failure -j 2

test-fuzz: build-tests ## Run each fuzzer briefly, from a fixed seed
	@scripts/install-packages fuzz
	cmake --install build --prefix build/installed >/dev/null
	cmake -G Ninja -S tests/fuzz -B build/fuzz-brief -DCMAKE_CXX_COMPILER=clang++ \
	  -DCMAKE_BUILD_TYPE=None -DCMAKE_PREFIX_PATH="$(CURDIR)/build/installed"
	cmake --build build/fuzz-brief
	@scripts/fuzz build/fuzz-brief 0

fuzz: ## Run each fuzzer for DURATION=600 seconds
	@scripts/install-packages build fuzz
	cmake --preset fuzz $(CACHED:%=-D%)
	cmake --build build/fuzz
	@scripts/fuzz build/fuzz $(DURATION) $(ARGS)

lint: lint-quick tidy ## Check formatting, ruff, mypy and clang-tidy

lint-tools: $(VENV)/lint.stamp
	@scripts/install-packages build images test fuzz lint

lint-quick: lint-tools
	@$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy

tidy: lint-tools
	cmake --preset lint -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python"
	@scripts/tidy build/lint $(filter-out $(OTHER_SYSTEMS),$(filter %.cpp %.cu,$(CPP_FILES)))

format: $(VENV)/lint.stamp ## Format all code
	@$(BIN)/clang-format -i $(CPP_FILES)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

bench: ## Regenerate the manual's tables and plot; or print SUITE=kernelbot|large|image|small|real|gray|...
ifeq ($(SUITE),)
	@scripts/install-packages peers
	$(MAKE) build-tests package $(VENV)/bench.stamp
	$(BIN)/python bench/publish.py $(ARGS)
else ifeq ($(SUITE),gpu_counts)
	$(MAKE) build-tests $(VENV)/test.stamp
	$(BIN)/python bench/gpu_counts.py
else ifneq ($(filter planner stages,$(SUITE)),)
	$(MAKE) build-tests
	build/bin/faltung_$(SUITE)_bench $(if $(filter stages,$(SUITE)),bench/workloads.tsv) $(ARGS)
else ifneq ($(filter real activations cliffs ranks filters training dropins command,$(SUITE)),)
	@scripts/install-packages peers
	$(MAKE) build package $(VENV)/bench.stamp
	$(BIN)/python bench/$(SUITE).py $(ARGS)
else
	$(MAKE) package
	$(BIN)/python bench/$(if $(filter $(STUDIES),$(SUITE)),studies,run).py $(SUITE) $(ARGS)
endif

# A finding must not look like a refusal, whose status is 1.
SANITIZER_OPTIONS := ASAN_OPTIONS=exitcode=66 UBSAN_OPTIONS=halt_on_error=1:exitcode=66 \
  TSAN_OPTIONS=suppressions="$(CURDIR)/tests/tsan.supp"

sanitize: $(VENV)/test.stamp ## Run the tests of C++ and the command under ASan with UBSan, and under TSan
	@scripts/install-packages build images test
	set -e; for preset in asan tsan; do \
	  cmake --preset $$preset; \
	  cmake --build build/$$preset; \
	  ctest --test-dir build/$$preset --output-on-failure -j 2; \
	  FALTUNG_COMMAND=build/$$preset/bin/faltung $(SANITIZER_OPTIONS) \
	    $(BIN)/python -m pytest -m 'not memory' tests/python/command; \
	done

package: $(VENV)/test.stamp ## Install the Python package into build/venv
	@scripts/install-packages build python
	CXX="$${CXX:-c++}" $(BIN)/pip install --quiet --no-build-isolation --no-deps -Cbuild-dir=build/wheel \
	  $(CACHED:%=-Ccmake.define.%) -Ccmake.define.$(ONE_CARD) .

dist: $(VENV)/dist.stamp ## Make an sdist, and from it a wheel that needs no system library, in DIST=dist
	@scripts/install-packages build python
	rm -rf build/dist
	CXX="$${CXX:-c++}" $(CACHED) $(BIN)/python -m build --outdir build/dist
	PATH="$(CURDIR)/$(BIN):$$PATH" auditwheel repair --wheel-dir "$(DIST)" build/dist/*.whl
	cp build/dist/*.tar.gz "$(DIST)"

clean: ## Remove everything that was built
	rm -rf build

$(BIN)/pip:
	@scripts/install-packages python
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet 'pip>=25.1'

.PRECIOUS: $(VENV)/%.stamp
$(VENV)/%.stamp: pyproject.toml | $(BIN)/pip
	@echo "Installing the '$*' group of pyproject.toml into $(VENV)$(if $(filter test,$*), (PyTorch takes a few GB))."
	$(BIN)/pip install --quiet --no-compile --group $*
	@touch $@
