# A gate for GitLab CI: it fails if a merge request brings a new bug. Add it to .gitlab-ci.yml, fit the five
# settings below to your project, and set the project's variable SYMFUZZ_DEB to the URL of SymFuzz's package.
symfuzz:
  image: debian:stable
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    BUILD: cc -g -O2 -o lockers examples/lockers.c # an ordinary build, with -g
    PROGRAM: lockers # where that leaves the program
    ARGUMENTS: "" # such as "@@" for the input's path; without that, the input is standard input
    SEEDS: examples/lockers.seed
    FUZZ_TIME: 5m
    GIT_DEPTH: "0"
  cache:
    key: symfuzz-corpus
    paths: [symfuzz-corpus]
    when: always
  before_script:
    - scratch=$(mktemp -d)
    - apt-get update
    - apt-get install -y curl git gcc libc6-dev z3
    - curl -fsSL -o "$scratch/symfuzz.deb" "$SYMFUZZ_DEB"
    - apt-get install -y "$scratch/symfuzz.deb"
  script:
    - git diff "$CI_MERGE_REQUEST_DIFF_BASE_SHA" HEAD > "$scratch/change.diff"
    - git worktree add --detach "$scratch/baseline" "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
    - (cd "$scratch/baseline" && sh -ec "$BUILD")
    - sh -ec "$BUILD"
    - mkdir -p symfuzz-corpus
    - >-
      symfuzz fuzz --targets "$scratch/change.diff" --baseline "$scratch/baseline/$PROGRAM"
      -i "$SEEDS" -i symfuzz-corpus -V "$FUZZ_TIME" -- "./$PROGRAM" $ARGUMENTS
  after_script:
    - symfuzz report symfuzz-out --html symfuzz.html
    - tar -czf symfuzz-out.tar.gz symfuzz-out # Windows cannot unpack the colons in its file names
    - symfuzz minimize --input symfuzz-corpus --input symfuzz-out -o symfuzz-corpus.new -- "./$PROGRAM" $ARGUMENTS
    - rm -r symfuzz-corpus
    - mv symfuzz-corpus.new symfuzz-corpus
  artifacts:
    when: always
    paths: [symfuzz.html, symfuzz-out.tar.gz]
