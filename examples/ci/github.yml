# A gate for GitHub Actions: it fails if a change brings a new bug. Save it as .github/workflows/symfuzz.yml,
# fit the five settings below to your project, and set the repository variable SYMFUZZ_DEB to the URL of SymFuzz's package.
name: SymFuzz

on:
  pull_request:
  push:
    branches: [main] # pull requests can read the corpus that this branch caches

permissions:
  contents: read
  security-events: write

env:
  BUILD: cc -g -O2 -o lockers examples/lockers.c # an ordinary build, with -g
  PROGRAM: lockers # where that leaves the program
  ARGUMENTS: "" # such as "@@" for the input's path; without that, the input is standard input
  SEEDS: examples/lockers.seed
  FUZZ_TIME: 5m

jobs:
  fuzz:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0

      - name: Install SymFuzz
        env:
          SYMFUZZ_DEB: ${{ vars.SYMFUZZ_DEB }}
        run: |
          curl -fsSL -o "$RUNNER_TEMP/symfuzz.deb" "$SYMFUZZ_DEB"
          sudo apt-get update
          sudo apt-get install -y z3 "$RUNNER_TEMP/symfuzz.deb"

      - uses: actions/cache/restore@v4
        with:
          path: symfuzz-corpus
          key: symfuzz-corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: symfuzz-corpus-

      - name: Build before and after the change
        env:
          PUSHED_ONTO: ${{ github.event_name == 'push' && github.event.before || '' }}
        run: |
          base=${PUSHED_ONTO:-HEAD^} # a pull request is checked out as a merge into its base
          git diff "$base" HEAD > "$RUNNER_TEMP/change.diff"
          git worktree add --detach "$RUNNER_TEMP/baseline" "$base"
          (cd "$RUNNER_TEMP/baseline" && sh -ec "$BUILD")
          sh -ec "$BUILD"

      - name: Fuzz the change
        run: |
          mkdir -p symfuzz-corpus
          symfuzz fuzz --targets "$RUNNER_TEMP/change.diff" --baseline "$RUNNER_TEMP/baseline/$PROGRAM" \
            -i "$SEEDS" -i symfuzz-corpus -V "$FUZZ_TIME" -- "./$PROGRAM" $ARGUMENTS

      - name: Write the reports, and renew the corpus
        id: report
        if: ${{ !cancelled() }}
        run: |
          symfuzz report symfuzz-out --html symfuzz.html --sarif symfuzz.sarif
          tar -czf symfuzz-out.tar.gz symfuzz-out # an artifact cannot hold the colons in its file names
          symfuzz minimize --input symfuzz-corpus --input symfuzz-out -o "$RUNNER_TEMP/corpus" -- "./$PROGRAM" $ARGUMENTS
          rm -r symfuzz-corpus
          mv "$RUNNER_TEMP/corpus" symfuzz-corpus

      - uses: actions/cache/save@v4
        if: ${{ !cancelled() && steps.report.outcome == 'success' }}
        with:
          path: symfuzz-corpus
          key: symfuzz-corpus-${{ github.run_id }}-${{ github.run_attempt }}

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: symfuzz
          path: |
            symfuzz.html
            symfuzz-out.tar.gz

      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && steps.report.outcome == 'success' }}
        with:
          sarif_file: symfuzz.sarif
