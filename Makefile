.PHONY: build demo test test-short test-programs test-tools dist clean

# Builds ./symfuzz.
build:
	go build -o symfuzz ./cmd/symfuzz

# Finds the bug in examples/tickets.c. SymFuzz exits with 1 when it has a finding.
demo: build
	@scripts/need gcc libc6-dev z3
	@mkdir -p build && rm -rf build/demo
	gcc -g -O2 -o build/tickets examples/tickets.c
	./symfuzz fuzz --target tickets.c:37 -i examples/seeds -o build/demo -V 60 -- build/tickets @@; test $$? = 1

# Some releases put the sanitizer runtime in clang's own package, so it is looked for afterwards.
test-tools:
	@scripts/need gcc g++ libc6-dev clang z3 valgrind binutils musl-tools nats-server git llvm gnuplot-nox chromium
	@scripts/need libclang-rt-dev afl++ procps rustc dwz gdb lcov ruby luajit gojq

# The race detector runs on the packages whose state the workers share.
test: test-tools
	go test ./...
	go test -race -short ./internal/budget ./internal/distance ./internal/fuzz/... ./internal/memo ./internal/store ./internal/symex/... ./internal/triage
	go test -race -run 'TestEveryWorker' ./internal/campaign

# Leaves out the tests that take over half a second.
test-short: test-tools
	go test -short ./...

# Installs about 2 GB of packages, with servers that Debian would start, so run it in a container.
test-programs:
	@scripts/need $$(grep -v '^#' cmd/symfuzz/testdata/real-programs.tsv | cut -f 1 | tr ' ' '\n' | sort -u)
	go test ./cmd/symfuzz -count 1 -timeout 30m -run TestRealPrograms -all-programs

# Writes a tarball and a .deb to dist/.
dist:
	@scripts/need git dpkg
	scripts/dist

clean:
	rm -rf symfuzz dist build
